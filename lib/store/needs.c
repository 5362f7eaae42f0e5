// SPDX-License-Identifier: GPL-2.0-only
#include "store/needs.h"

#include <fcntl.h>
#include <limits.h>

#include "perfdata/read/reader.h"
#include "store/history_files.h"

int needs__list_recordings(const struct inventory *inventory, struct buf *sealed, struct buf *open)
{
	autobuf struct buf folders = { 0 }, all = { 0 };
	char waiting[PATH_MAX];

	buf__add(&folders, ".", sizeof("."));
	inventory__list_below(inventory->recordings, ".", 1, &folders);
	for_each_text(folder, &folders) {
		/* In this order, one that goes to wait meanwhile is listed at least once. */
		snprintf(waiting, sizeof(waiting), "%s/" HISTORY_WAITING_DIR, folder);
		inventory__list_below(inventory->recordings, folder, 1, &all);
		inventory__list_below(inventory->recordings, waiting, 1, &all);
	}
	for_each_text(path, &all) {
		struct file_name name;

		if (names__parse(basename(path), &name))
			buf__add(name.open ? open : sealed, path, strlen(path) + 1);
	}
	return folders.failed || all.failed || sealed->failed || open->failed ? -EIO : 0;
}

static void visit_id(const struct inventory *inventory, const struct build_id *id,
		     inventory_visit *visit, void *context)
{
	char hex[BUILD_ID_TEXT];
	struct inventory_entry *entry = inventory__find(inventory, build_id__format(id, hex));

	if (entry)
		visit(context, entry);
}

/* It may have gone to wait for the summarizer since it was listed. */
static int open_recording(int dir, const char *path)
{
	int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK, fd = openat(dir, path, flags);
	const char *name = basename(path);
	char waiting[PATH_MAX];

	if (fd >= 0 || errno != ENOENT)
		return fd;
	snprintf(waiting, sizeof(waiting), "%.*s" HISTORY_WAITING_DIR "/%s", (int)(name - path),
		 path, name);
	return openat(dir, waiting, flags);
}

int needs__visit(const struct inventory *inventory, const char *path, inventory_visit *visit,
		 void *context)
{
	autoclose int fd = open_recording(inventory->recordings, path);
	int ret = fd < 0 ? -errno : 0;
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct record_fields fields;
	struct file_name name;
	struct record record;
	struct error err;
	bool open = names__parse(basename(path), &name) && name.open;

	if (ret)
		return ret == -ENOENT && !open ? 0 : ret;
	ret = reader__open_fd(fd, path, open ? 0 : READER_HEADER_ONLY, &reader, &err);
	for (size_t i = 0; !ret && i < reader__header(reader)->nr_build_ids; i++)
		visit_id(inventory, &reader__header(reader)->build_ids[i].id, visit, context);
	while (open && ret >= 0 && (ret = reader__next(reader, &record, &err)) > 0)
		if (record.type == PERF_RECORD_MMAP2 && !record__decode(&record, &fields, &err))
			visit_id(inventory, &fields.build_id, visit, context);
	/* What cannot be read for its own damage needs no names. */
	return ret == -ENOMEM || ret == -EIO ? ret : 0;
}
