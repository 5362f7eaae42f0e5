// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/listing.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int listing__read(struct listing *listing, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	va_list args;
	int count;

	*listing = (struct listing){ 0 };
	va_start(args, path_fmt);
	count = vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	if (count >= (int)sizeof(path))
		return -ENAMETOOLONG;
	count = scandir(path, &listing->entries, is_visible, versionsort);
	if (count < 0)
		return -errno;
	listing->count = count;
	return 0;
}

int listing__add(struct listing *listing, const char *name)
{
	struct dirent **entries =
		reallocarray(listing->entries, listing->count + 1, sizeof(void *));
	struct dirent *entry;

	if (!entries)
		return -ENOMEM;
	listing->entries = entries;
	entry = calloc(1, sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	snprintf(entry->d_name, sizeof(entry->d_name), "%s", name);
	entries[listing->count++] = entry;
	return 0;
}

void listing__release(struct listing *listing)
{
	while (listing->count)
		free(listing->entries[--listing->count]);
	free(TAKE_PTR(listing->entries));
}

const char *listing__find(const struct listing *listing, const char *name)
{
	const char *alike = NULL;

	listing__for_each(entry, listing) {
		if (!strcmp(entry, name))
			return entry;
		if (!alike && !strcasecmp(entry, name))
			alike = entry;
	}
	return alike;
}
