// SPDX-License-Identifier: GPL-2.0-only
#include "store/needs.h"

#include <fcntl.h>

#include "perfdata/read/reader.h"
#include "store/names.h"

int needs__list_recordings(const struct inventory *inventory, struct buf *sealed, struct buf *open)
{
	autobuf struct buf all = { 0 };

	inventory__list_below(inventory->recordings, ".", 1, &all);
	inventory__list_below(inventory->recordings, ".", 2, &all);
	for_each_text(path, &all) {
		struct file_name name;

		if (names__parse(basename(path), &name))
			buf__add(name.open ? open : sealed, path, strlen(path) + 1);
	}
	return all.failed || sealed->failed || open->failed ? -EIO : 0;
}

static void visit_id(const struct inventory *inventory, const struct build_id *id,
		     inventory_visit *visit, void *context)
{
	char hex[BUILD_ID_TEXT];
	struct inventory_entry *entry = inventory__find(inventory, build_id__format(id, hex));

	if (entry)
		visit(context, entry);
}

int needs__visit(const struct inventory *inventory, const char *path, inventory_visit *visit,
		 void *context)
{
	autoclose int fd = openat(inventory->recordings, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
