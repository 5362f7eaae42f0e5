// SPDX-License-Identifier: GPL-2.0-only
#include "store/unnamed_builds.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/compare.h"
#include "base/io.h"
#include "code/binaries/layout.h"
#include "code/binaries/room.h"
#include "store/session_dir.h"

#define LIST_FILE HISTORY_DIR "/unnamed"
#define LIST_MAX (MAX_UNNAMED_BUILDS * sizeof(struct unnamed_build))

void unnamed_builds__add(struct unnamed_builds *builds, struct unnamed_build build)
{
	for (size_t i = builds->count; i--;)
		if (!memcmp(&builds->items[i], &build, sizeof(build)))
			return;
	if (builds->count < MAX_UNNAMED_BUILDS)
		builds->items[builds->count++] = build;
}

int unnamed_builds__write(const struct unnamed_builds *builds, const char *path)
{
	size_t size = MIN(builds->count, MAX_UNNAMED_BUILDS) * sizeof(*builds->items);
	autobuf struct buf old = { 0 };

	io__read_plain_file(PATH_IN(path, LIST_FILE), LIST_MAX, &old);
	if (old.size == size && (!size || !memcmp(old.data, builds->items, size)))
		return 0;
	return io__replace_file(PATH_IN(path, LIST_FILE), builds->items, size);
}

struct wanted_file {
	struct inventory_entry *entry;
	const char *name;
	uint64_t size, changed;
};

static bool find_file(const struct inventory *inventory, struct wanted_file *file, const char *name)
{
	struct stat status;

	if (fstatat(inventory->debug, PATH_IN(file->entry->path, name), &status,
		    AT_SYMLINK_NOFOLLOW))
		return false;
	file->name = name;
	file->size = status.st_size;
	file->changed = clock__nanoseconds(status.st_ctim);
	return true;
}

/* Debug files, which have the names themselves, and then the newest. */
static int most_wanted_first(const void *left, const void *right)
{
	const struct wanted_file *a = left, *b = right;

	return COMPARE(!strcmp(a->name, ENTRY_ELF), !strcmp(b->name, ENTRY_ELF)) ?:
		       COMPARE(b->changed, a->changed);
}

static int read_lists(const struct inventory *inventory, struct buf *builds)
{
	autobuf struct buf folders = { 0 };

	buf__add(&folders, ".", sizeof("."));
	inventory__list_below(inventory->recordings, ".", 1, &folders);
	for_each_text(folder, &folders) {
		const char *path = PATH_IN(inventory->debug_dir, PATH_IN("..", folder));
		int ret = io__read_plain_file(PATH_IN(path, LIST_FILE), LIST_MAX, builds);

		if (ret == -ENOMEM || ret == -EIO || ret == -EMFILE || ret == -ENFILE)
			return ret;
		builds->size -= builds->size % sizeof(struct unnamed_build);
	}
	return folders.failed ? -EIO : 0;
}

int unnamed_builds__spare(struct inventory *inventory)
{
	uint64_t room = room__for_histories(inventory->debug_dir);
	autofree struct wanted_file *files = NULL;
	autobuf struct buf builds = { 0 };
	int ret = read_lists(inventory, &builds);
	size_t count = 0;

	for (size_t at = 0; !ret && at < builds.size; at += sizeof(struct unnamed_build)) {
		const struct unnamed_build *build = (void *)(builds.data + at);
		char hex[BUILD_ID_TEXT];
		struct wanted_file file = { .entry = inventory__find(
						    inventory, build_id__format(&build->id, hex)) };

		if (!file.entry ||
		    !(find_file(inventory, &file, ENTRY_DEBUG_INFO) ||
		      (build->needs_binary && find_file(inventory, &file, ENTRY_ELF))))
			continue;
		if (!ARRAY_APPEND(files, count))
			return -ENOMEM;
		files[count - 1] = file;
	}
	if (files)
		qsort(files, count, sizeof(*files), most_wanted_first);
	for (size_t i = 0; i < count; i++) {
		if (files[i].entry->spared || files[i].size > room)
			continue;
		files[i].entry->spared = files[i].name;
		room -= files[i].size;
	}
	return ret;
}
