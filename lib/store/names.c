// SPDX-License-Identifier: GPL-2.0-only
/* The names of a session's files, and their listing. */
#include "store/names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define STAMP "%Y%m%dT%H%M%SZ"
#define LAST_SEQUENCE 999999

char *names__format(const struct file_name *name, char out[STORE_NAME_MAX])
{
	time_t start = name->start;
	struct tm utc = { 0 };
	size_t used;

	gmtime_r(&start, &utc);
	used = strftime(out, STORE_NAME_MAX, STAMP, &utc);
	snprintf(out + used, STORE_NAME_MAX - used, "-%06u.perf.data%s", name->sequence,
		 name->open ? STORE_OPEN_SUFFIX : "");
	return out;
}

bool names__parse(const char *text, struct file_name *name)
{
	struct tm utc = { 0 };
	const char *rest = strptime(text, STAMP "-", &utc);
	struct file_name parsed;
	unsigned long sequence;
	char *suffix;

	if (!rest)
		return false;
	sequence = strtoul(rest, &suffix, 10);
	parsed = (struct file_name){ timegm(&utc), sequence, strcmp(suffix, ".perf.data") != 0 };
	if (sequence > LAST_SEQUENCE || strcmp(text, NAME_TEXT(&parsed)) != 0)
		return false;
	*name = parsed;
	return true;
}

int names__compare(const struct file_name *a, const struct file_name *b)
{
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (int)a->sequence - (int)b->sequence;
}

struct file_name names__next(const struct file_name *last, int64_t now)
{
	/* A seventh digit would sort wrongly, so the count starts again in a later second. */
	if (last->sequence >= LAST_SEQUENCE)
		return (struct file_name){ MAX(now, last->start + 1), 1, true };
	return (struct file_name){ MAX(now, last->start), last->sequence + 1, true };
}

static int by_name(const void *a, const void *b)
{
	return names__compare(&((const struct stored_file *)a)->name,
			      &((const struct stored_file *)b)->name);
}

int names__list(int dir_fd, const char *path, struct stored_file **files, size_t *nr_files)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autoclosedir DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	autofree struct stored_file *found = NULL;
	const struct dirent *entry;
	size_t count = 0;

	if (!dir) {
		close_fd(&fd);
		return -errno;
	}
	while ((errno = 0, entry = readdir(dir))) {
		struct stored_file *file;
		struct file_name name;
		struct stat st;

		if (!names__parse(entry->d_name, &name))
			continue;
		if (fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW)) {
			if (errno == ENOENT)
				continue;
			return -errno;
		}
		if (!S_ISREG(st.st_mode))
			continue;
		file = ARRAY_APPEND(found, count);
		if (!file)
			return -ENOMEM;
		*file = (struct stored_file){ name, st.st_size,
					      st.st_mtim.tv_sec * SEC + st.st_mtim.tv_nsec };
	}
	if (errno)
		return -errno;
	if (found)
		qsort(found, count, sizeof(*found), by_name);
	*files = TAKE_PTR(found);
	*nr_files = count;
	return 0;
}
