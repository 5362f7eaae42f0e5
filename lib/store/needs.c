// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deletes from .debug what no recording needs. The headers of the sealed files are the truth, but
 * there can be thousands. So each entry's witness, the newest file found to need it, is noted,
 * and headers are read only for an entry that has lost its witness.
 */
#include "store/needs.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/io.h"
#include "code/binaries/layout.h"
#include "perfdata/read/reader.h"
#include "store/session_dir.h"
#include "store/unnamed_builds.h"

int needs__list_recordings(const struct inventory *inventory, struct buf *paths)
{
	autobuf struct buf folders = { 0 };

	buf__add(&folders, ".", sizeof("."));
	inventory__list_below(inventory->recordings, ".", 1, &folders);
	for_each_text(folder, &folders) {
		autofree struct stored_file *files = NULL;
		size_t count;
		int ret = session_dir__list(inventory->recordings, folder,
					    FILES_ALL | FILES_BY_NAME_ALONE, &files, &count);

		paths->failed |= ret && ret != -ENOENT && ret != -ENOTDIR;
		for (size_t i = 0; i < count; i++) {
			buf__printf(paths, "%s/%s", folder, NAME_TEXT(&files[i].name));
			buf__add_zeros(paths, 1);
		}
	}
	return folders.failed || paths->failed ? -EIO : 0;
}

static void visit_id(const struct inventory *inventory, const struct build_id *id,
		     inventory_visit *visit, void *context)
{
	char hex[BUILD_ID_TEXT];
	struct inventory_entry *entry = inventory__find(inventory, build_id__format(id, hex));

	if (entry)
		visit(context, entry);
}

static bool is_open(const char *path)
{
	return !strcmp(strrchr(path, '.') ?: "", STORE_OPEN_SUFFIX);
}

/* A sealed one may have gone to wait for the summarizer. */
static int open_recording(const struct inventory *inventory, const char *path, int flags)
{
	int fd = openat(inventory->recordings, path, flags | O_CLOEXEC);
	char next[PATH_MAX];

	if (fd >= 0 || errno != ENOENT || is_open(path))
		return fd;
	return openat(inventory->recordings, session_dir__next_place(path, next),
		      flags | O_CLOEXEC);
}

int needs__visit(const struct inventory *inventory, const char *path, inventory_visit *visit,
		 void *context)
{
	autoclose int fd = open_recording(inventory, path, O_RDONLY | O_NONBLOCK);
	CLEANUP(reader__free) struct reader *reader = NULL;
	bool open = is_open(path);
	struct record_fields fields;
	struct record record;
	struct error err;
	int ret;

	if (fd < 0)
		return errno == ENOENT && !open ? 0 : -errno;
	ret = reader__open_fd(fd, path, open ? 0 : READER_HEADER_ONLY, &reader, &err);
	for (size_t i = 0; !ret && i < reader__header(reader)->nr_build_ids; i++)
		visit_id(inventory, &reader__header(reader)->build_ids[i].id, visit, context);
	while (open && ret >= 0 && (ret = reader__next(reader, &record, &err)) > 0)
		if (record.type == PERF_RECORD_MMAP2 && !record__decode(&record, &fields, &err))
			visit_id(inventory, &fields.build_id, visit, context);
	/* What cannot be read for its own damage needs no names. */
	return ret == -ENOMEM || ret == -EIO ? ret : 0;
}

struct search {
	const struct inventory *inventory;
	size_t nr_undecided;
	const char *path; /* of the recording that is being read */
};

/* The notes are an id and a path in turn, each ended by a NUL. */
static void load_witnesses(const struct inventory *inventory, struct buf *notes)
{
	const char *id = NULL;

	io__read_file(inventory->debug, WITNESSES_FILE, 64 << 20, notes);
	for_each_text(text, notes) {
		struct inventory_entry *entry = id ? inventory__find(inventory, id) : NULL;
		autoclose int witness = entry ? open_recording(inventory, text, O_PATH) : -1;

		if (entry && witness >= 0)
			entry->witness = text;
		id = id ? NULL : text;
	}
}

/* They are only a cache, so they need neither a sync nor a check. */
static void save_witnesses(const struct inventory *inventory)
{
	autoclose int fd = openat(inventory->debug, WITNESSES_FILE,
				  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
	autobuf struct buf notes = { 0 };

	for_each_entry(entry, inventory) {
		if (entry->witness) {
			buf__add(&notes, entry->id, strlen(entry->id) + 1);
			buf__add(&notes, entry->witness, strlen(entry->witness) + 1);
		}
	}
	io__write(fd, notes.data, notes.size);
}

static bool is_undecided(const struct inventory_entry *entry)
{
	return !entry->witness && !entry->in_use;
}

static void note_witness(void *context, struct inventory_entry *entry)
{
	struct search *search = context;

	search->nr_undecided -= is_undecided(entry);
	entry->witness = entry->witness ?: search->path;
}

/* Open files cost the most, and matter only if their writer has died with its leases. */
static int newest_sealed_first(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return is_open(a) - is_open(b) ?: strcmp(basename(b), basename(a));
}

static int consult(struct search *search, const struct buf *paths)
{
	autofree char **sorted = NULL;
	size_t count = 0;
	int ret = 0;

	for_each_text(path, paths) {
		if (!ARRAY_APPEND(sorted, count))
			return -ENOMEM;
		sorted[count - 1] = path;
	}
	if (sorted)
		qsort(sorted, count, sizeof(*sorted), newest_sealed_first);
	for (size_t i = 0; !ret && i < count && search->nr_undecided; i++) {
		search->path = sorted[i];
		ret = needs__visit(search->inventory, sorted[i], note_witness, search);
	}
	return ret;
}

static int collect(const char *debug_dir)
{
	autobuf struct buf notes = { 0 }, paths = { 0 };
	autoinventory struct inventory inventory = { 0 };
	struct search search = { .inventory = &inventory };
	int ret = inventory__take(&inventory, debug_dir);

	if (ret || !inventory.nr_entries)
		return ret;
	if (TEMP_FAILURE_RETRY(flock(inventory.debug, LOCK_EX)))
		return -errno;
	load_witnesses(&inventory, &notes);
	ret = unnamed_builds__spare(&inventory);
	if (ret)
		return ret;
	for_each_entry(entry, &inventory) {
		/* With nothing else to delete, it is not worth a search. */
		entry->in_use |= entry->spared && !inventory__measure(&inventory, entry);
		search.nr_undecided += is_undecided(entry);
	}
	if (!search.nr_undecided)
		return 0;
	ret = needs__list_recordings(&inventory, &paths) ?: consult(&search, &paths);
	for_each_entry(entry, &inventory)
		if (!ret && is_undecided(entry))
			inventory__remove(&inventory, entry, "");
	save_witnesses(&inventory);
	return ret ?: (int)(100 * search.nr_undecided / inventory.nr_entries);
}

int binaries__collect(const char *debug_dir)
{
	int ret = -ENOENT;

	/* An open file that has gone was sealed under a name that the listing may lack. */
	for (int tries = 0; ret == -ENOENT && tries < 3; tries++)
		ret = collect(debug_dir);
	return ret;
}
