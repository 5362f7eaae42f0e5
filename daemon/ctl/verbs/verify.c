// SPDX-License-Identifier: GPL-2.0-only
/* verify: reads every record and field of each perf.data, and tells the first fault in it. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/text.h"
#include "code/binaries/binary_sum.h"
#include "code/binaries/layout.h"
#include "ctl/inspect/inspect.h"
#include "store/session_dir.h"

struct verdicts {
	const struct ctl *ctl;
	json_t *files, *damaged_binaries;
	bool failed;
};

static int check_record(const struct header *header, const struct record *record, struct error *err)
{
	struct record_fields fields;
	struct sample sample;
	int ret;

	if (record->type != PERF_RECORD_SAMPLE)
		return record__decode(record, &fields, err);
	ret = sample__decode(header, record, &sample, err);
	if (ret || !header->nr_ids || !(sample.read_format & PERF_FORMAT_ID))
		return ret;
	for (size_t i = 0; i < sample.nr_values; i++) {
		uint64_t id = sample__value(&sample, i).id;

		if (header__find_event(header, id) < 0)
			return record__fault(record, err, "decoding the sample",
					     "no event has the id %" PRIu64 " of a value in it",
					     id);
	}
	return 0;
}

static int check_file(const char *path, uint64_t *nr_samples, bool *checksummed, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	const struct reader_status *status;
	struct record record;
	int ret = reader__open(path, 0, &reader, err);

	if (ret)
		return ret;
	status = reader__status(reader);
	*checksummed = status->checksummed;
	while (!ret && !status->fault.code && (ret = reader__next(reader, &record, err)) > 0) {
		ret = check_record(reader__header(reader), &record, err);
		*nr_samples += record.type == PERF_RECORD_SAMPLE;
	}
	if (status->fault.code)
		*err = status->fault;
	if (status->mismatch && !status->truncated)
		return error__cure(err,
				   "Use another copy if there is one. 'perfrecd-ctl repair' keeps "
				   "what can be read, but cannot tell which values changed.");
	if (ret || status->fault.code)
		return error__cure(err,
				   "'perfrecd-ctl repair' makes a valid file of what is whole.");
	if (!reader__header(reader)->nr_events)
		return error__set(err, EBADMSG, "%s: reading the header: it describes no event",
				  path);
	print_warnings(reader);
	return 0;
}

static void verify_file(struct verdicts *verdicts, const char *path)
{
	uint64_t nr_samples = 0;
	struct error err;
	bool checksummed = false, ok = !check_file(path, &nr_samples, &checksummed, &err);

	verdicts->failed |= !ok;
	json_array_append_new(verdicts->files,
			      json_pack("{so sb so sb so*}", "path", json__text(path), "ok", ok,
					"samples", json_count(nr_samples), "checksum", checksummed,
					"fault", ok ? NULL : json__text(err.cause)));
	if (!ok)
		ctl__print_error(&err);
	else if (!verdicts->ctl->json)
		printf("%s: ok, %" PRIu64 " samples%s\n", PRINTABLE(path), nr_samples,
		       checksummed ? "" : "; it has no checksum");
}

static json_t *needs_of(const char *folder)
{
	autofree struct stored_file *files = NULL;
	json_t *ids = json_object();
	char hex[BUILD_ID_TEXT];
	size_t count = 0;

	session_dir__list(AT_FDCWD, folder, FILES_SEALED | FILES_OPEN, &files, &count);
	for (size_t i = 0; i < count; i++) {
		CLEANUP(reader__free) struct reader *reader = NULL;
		const struct header *header;
		struct error told_already;

		if (reader__open(PATH_IN(folder, NAME_TEXT(&files[i].name)), READER_HEADER_ONLY,
				 &reader, &told_already))
			continue;
		header = reader__header(reader);
		for (size_t j = 0; j < header->nr_build_ids; j++)
			json_object_set_new(ids, build_id__format(&header->build_ids[j].id, hex),
					    json_true());
	}
	return ids;
}

/* One that has been deleted gives no wrong names, and so is no fault. */
static void verify_binary(struct verdicts *verdicts, const char *path)
{
	autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct binary_sum sum;
	int ret = fd < 0 ? -errno : binary_sum__check(path, fd, &sum);
	struct error err;

	if (!ret || ret == -ENOENT || ret == -ENOKEY)
		return;
	if (ret == -EBADMSG) {
		error__set(&err, EBADMSG, "%s: damaged or rewritten: its checksum differs", path);
		error__cure(&err, "No name is taken from it. It is saved again when it next gets "
				  "samples.");
	} else {
		error__errno(&err, -ret, "cannot check '%s'", path);
	}
	json_array_append_new(
		verdicts->damaged_binaries,
		json_pack("{so so}", "path", json__text(path), "fault", json__text(err.cause)));
	ctl__print_error(&err);
	verdicts->failed = true;
}

/* Checks all in FOLDER/.debug, or else what the folder's files need of FOLDER/../.debug. */
static void verify_binaries(struct verdicts *verdicts, const char *folder)
{
	char debug[PATH_MAX], path[PATH_MAX];
	autoclosedir DIR *sums = NULL;
	autojson json_t *needed = NULL;
	const struct dirent *entry;
	bool own;

	snprintf(debug, sizeof(debug), "%s/" DEBUG_DIR_NAME, folder);
	own = !access(debug, F_OK);
	if (!own)
		snprintf(debug, sizeof(debug), "%s/../" DEBUG_DIR_NAME, folder);
	if (snprintf(path, sizeof(path), "%s/" BINARY_SUMS_DIR, debug) < (int)sizeof(path))
		sums = opendir(path);
	if (sums && !own)
		needed = needs_of(folder);
	while (sums && (entry = readdir(sums))) {
		size_t id_length = strcspn(entry->d_name, ".");

		if ((own || json_object_getn(needed, entry->d_name, id_length)) &&
		    layout__summed_path(debug, entry->d_name, path))
			verify_binary(verdicts, path);
	}
}

static int is_sealed_name(const struct dirent *entry)
{
	const char *suffix = strstr(entry->d_name, ".perf.data");

	return suffix && !strcmp(suffix, ".perf.data");
}

/* A session's folder stands for its sealed files. */
static void verify_path(struct verdicts *verdicts, const char *path)
{
	autofree struct dirent **entries = NULL;
	int count = strcmp(path, "-") ? scandir(path, &entries, is_sealed_name, alphasort) : -1;

	if (count <= 0)
		verify_file(verdicts, path);
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX + NAME_MAX + 1];

		snprintf(file, sizeof(file), "%s/%s", path, entries[i]->d_name);
		verify_file(verdicts, file);
		free(entries[i]);
	}
	if (count >= 0)
		verify_binaries(verdicts, path);
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autojson json_t *files = json_array(), *binaries = json_array(), *result = NULL;
	struct verdicts verdicts = { ctl, files, binaries, false };

	argc = ctl__parse(ctl, NULL, argc, argv, err);
	if (argc < 0)
		return argc;
	if (!argc)
		return error__usage(err, "verify needs a PATH, or - for stdin");
	for (int i = 0; i < argc; i++)
		verify_path(&verdicts, argv[i]);
	if (ctl->json) {
		result = json_pack("{sb sO sO*}", "ok", !verdicts.failed, "files", files,
				   "damaged_binaries", json_array_size(binaries) ? binaries : NULL);
		ctl__print_json(result);
	}
	return verdicts.failed;
}

VERB(verify, .section = VERB_FILES, .arguments = "PATH...",
     .summary = "Check the checksums and every record of any perf.data; exit 1 on a fault",
     .notes = "PATH is a file, a session's folder, a directory from perf record --threads,\n"
	      "or - for stdin. For a folder, its saved binaries are checked too.\n",
     .run = run);
