// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/inventory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/entry.h"
#include "code/binaries/leases.h"

/* NOLINTNEXTLINE(misc-no-recursion): depth bounds it. */
void inventory__list_below(int root, const char *path, int depth, struct buf *out)
{
	autoclosedir DIR *dir = io__open_directory(root, path, 0);
	const struct dirent *each;
	char child[PATH_MAX];

	out->failed |= !dir && errno != ENOENT && errno != ENOTDIR;
	while (dir && (each = readdir(dir))) {
		if (each->d_name[0] == '.')
			continue;
		snprintf(child, sizeof(child), "%s/%s", path, each->d_name);
		if (depth > 1)
			inventory__list_below(root, child, depth - 1, out);
		else
			buf__add(out, child, strlen(child) + 1);
	}
}

static int by_id(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct inventory_entry *inventory__find(const struct inventory *inventory, const char *id)
{
	if (!inventory->entries)
		return NULL;
	return bsearch(id, inventory->entries, inventory->nr_entries, sizeof(*inventory->entries),
		       by_id);
}

struct entry_file {
	const char *name;
	char path[PATH_MAX], sum[PATH_MAX];
};

static bool next_file(const struct inventory *inventory, const struct inventory_entry *entry,
		      DIR *dir, struct entry_file *file)
{
	const struct dirent *each;

	while (dir && (each = readdir(dir))) {
		file->name = each->d_name;
		snprintf(file->path, PATH_MAX, "%s/%s/%s", inventory->debug_dir, entry->path,
			 file->name);
		if (strcmp(file->name, ".") != 0 && strcmp(file->name, "..") != 0 &&
		    strcmp(file->name, entry->spared ?: "") != 0 &&
		    layout__sum_path(file->path, file->sum))
			return true;
	}
	return false;
}

static int add_entry(struct inventory *inventory, const char *path)
{
	struct inventory_entry *entry;
	struct stat status;
	size_t length = 0;

	if (fstatat(inventory->debug, path, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISDIR(status.st_mode))
		return 0;
	entry = ARRAY_APPEND(inventory->entries, inventory->nr_entries);
	if (!entry)
		return -ENOMEM;
	entry->path = path;
	entry->touched = clock__nanoseconds(status.st_mtim);
	for (const char *c = strchr(path, '/'); *c && length + 1 < sizeof(entry->id); c++)
		if (*c != '/')
			entry->id[length++] = *c;
	entry->in_use = leases__is_taken(inventory->leases, entry->id);
	return 0;
}

int inventory__take(struct inventory *inventory, const char *debug_dir)
{
	*inventory = (struct inventory){ debug_dir, -1, -1, -1, NULL, 0, { 0 } };
	inventory->debug = open(debug_dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (inventory->debug >= 0)
		inventory->recordings = openat(inventory->debug, "..", O_PATH | O_CLOEXEC);
	if (inventory->recordings < 0)
		return errno == ENOENT ? 0 : -errno;
	inventory__list_below(inventory->debug, ENTRIES_DIR, 2, &inventory->paths);
	inventory__list_below(inventory->debug, KERNELS_DIR, 1, &inventory->paths);
	if (inventory->paths.failed || !inventory->paths.size)
		return inventory->paths.failed ? -EIO : 0;

	/* If there is no room to make the file, no writer has a lease in it either. */
	inventory->leases = leases__open(inventory->debug);
	if (inventory->leases < 0 && inventory->leases != -ENOSPC && inventory->leases != -EDQUOT)
		return inventory->leases;
	for_each_text(path, &inventory->paths)
		if (add_entry(inventory, path))
			return -ENOMEM;
	if (inventory->entries)
		qsort(inventory->entries, inventory->nr_entries, sizeof(*inventory->entries),
		      by_id);
	return 0;
}

void inventory__release(struct inventory *inventory)
{
	if (!inventory->debug_dir)
		return;
	close_fd(&inventory->debug);
	close_fd(&inventory->recordings);
	close_fd(&inventory->leases);
	free(TAKE_PTR(inventory->entries));
	buf__release(&inventory->paths);
}

static uint64_t size_of(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISREG(status.st_mode) ? status.st_size : 0;
}

uint64_t inventory__measure(const struct inventory *inventory, const struct inventory_entry *entry)
{
	autoclosedir DIR *dir = io__open_directory(inventory->debug, entry->path, O_NOFOLLOW);
	struct entry_file file;
	uint64_t size = 0;

	while (next_file(inventory, entry, dir, &file))
		size += size_of(file.path) + size_of(file.sum);
	return size;
}

/* A lease may have come and gone meanwhile, for a file that was sealed too late to be listed. */
static bool is_untouched(const struct inventory *inventory, const struct inventory_entry *entry)
{
	struct stat status;

	return !fstatat(inventory->debug, entry->path, &status, AT_SYMLINK_NOFOLLOW) &&
	       clock__nanoseconds(status.st_mtim) == entry->touched;
}

void inventory__remove(const struct inventory *inventory, const struct inventory_entry *entry,
		       const char *prefix)
{
	autoclosedir DIR *dir = NULL;
	struct entry_file file;

	if (entry->in_use || !leases__exclude(inventory->leases, entry->id))
		return;
	if (is_untouched(inventory, entry))
		dir = io__open_directory(inventory->debug, entry->path, O_NOFOLLOW);
	while (dir && next_file(inventory, entry, dir, &file))
		if (!strncmp(file.name, prefix, strlen(prefix)) &&
		    !unlinkat(dirfd(dir), file.name, 0))
			unlink(file.sum);
	if (dir && !*prefix)
		unlinkat(inventory->debug, entry->path, AT_REMOVEDIR);
	leases__admit(inventory->leases, entry->id);
}
