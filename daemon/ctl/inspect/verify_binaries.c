// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/inspect/verify_binaries.h"

#include <fcntl.h>

#include "code/binaries/binary_sum.h"
#include "code/binaries/layout.h"
#include "ctl/common/ctl.h"
#include "perfdata/read/reader.h"
#include "store/session_dir.h"

static void note_needs(const char *path, json_t *ids)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	char hex[BUILD_ID_TEXT];
	struct error told_already;

	if (reader__open(path, READER_HEADER_ONLY, &reader, &told_already))
		return;
	for (size_t i = 0; i < reader__header(reader)->nr_build_ids; i++)
		json_object_set_new(ids,
				    build_id__format(&reader__header(reader)->build_ids[i].id, hex),
				    json_true());
}

static json_t *needs_of(const char *folder)
{
	autofree struct stored_file *files = NULL;
	json_t *ids = json_object();
	char path[PATH_MAX];
	size_t count = 0;

	session_dir__list(AT_FDCWD, folder, FILES_SEALED | FILES_OPEN, &files, &count);
	for (size_t i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, NAME_TEXT(&files[i].name));
		note_needs(path, ids);
	}
	return ids;
}

/* One that has been deleted gives no wrong names, and so is no fault. */
static bool verify_one(const char *path, json_t *faults)
{
	autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct binary_sum sum;
	int ret = fd < 0 ? -errno : binary_sum__check(path, fd, &sum);
	struct error err;

	if (!ret || ret == -ENOENT || ret == -ENOKEY)
		return true;
	if (ret == -EBADMSG) {
		error__set(&err, EBADMSG, "%s: damaged or rewritten: its checksum differs", path);
		error__cure(&err, "No name is taken from it. It is saved again when it next gets "
				  "samples.");
	} else {
		error__errno(&err, -ret, "cannot check '%s'", path);
	}
	json_array_append_new(faults, json_pack("{so so}", "path", json__text(path), "fault",
						json__text(err.cause)));
	ctl__print_error(&err);
	return false;
}

bool verify_binaries(const char *folder, json_t *faults)
{
	char debug[PATH_MAX], path[PATH_MAX];
	autoclosedir DIR *sums = NULL;
	autojson json_t *needed = NULL;
	const struct dirent *entry;
	bool own, sound = true;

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
			sound &= verify_one(path, faults);
	}
	return sound;
}
