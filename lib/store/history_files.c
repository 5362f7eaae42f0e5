// SPDX-License-Identifier: GPL-2.0-only
#include "store/history_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

#define PROGRESS_FILE HISTORY_DIR "/progress"

static int open_progress(int dir, const char *folder, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" HISTORY_DIR, folder);
	if (flags & O_CREAT)
		mkdirat(dir, path, 0777);
	snprintf(path, sizeof(path), "%s/" PROGRESS_FILE, folder);
	return openat(dir, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
}

static struct history_progress read_progress(int fd)
{
	struct history_progress progress = { 0 };

	if (fd < 0 || pread(fd, &progress, sizeof(progress) - 1, 0) <
			      (ssize_t)offsetof(struct history_progress, shortfall))
		return (struct history_progress){ 0 };
	return progress;
}

struct history_progress history_progress__read(int dir, const char *folder)
{
	autoclose int fd = open_progress(dir, folder, O_RDONLY);

	return read_progress(fd);
}

bool history_progress__has(const struct history_progress *progress, const struct file_name *name)
{
	struct file_name last = { progress->start, progress->sequence, false };

	return progress->start && names__compare(name, &last) <= 0;
}

/* Without a replacement, it counts one more missed file. */
static int change_progress(int dir, const char *folder, const struct history_progress *replacement)
{
	autoclose int fd = open_progress(dir, folder, O_RDWR | O_CREAT);
	struct history_progress old, new;

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
		return -errno;
	old = read_progress(fd);
	new = replacement ? *replacement : old;
	new.missed = old.missed + !replacement;
	return io__pwrite(fd, &new, sizeof(new), 0);
}

int history_progress__count_missed(int dir, const char *folder)
{
	return change_progress(dir, folder, NULL);
}

/* Deletes the waiting files that progress has, or else all. Gives how many. */
static size_t delete_waiting(int dir, const char *folder, const struct history_progress *progress)
{
	autofree struct stored_file *files = NULL;
	size_t count = 0, deleted = 0;
	autoclose int waiting = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" HISTORY_WAITING_DIR, folder);
	waiting = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (waiting >= 0)
		names__list(waiting, ".", &files, &count);
	for (size_t i = 0; i < count; i++)
		if (!progress || history_progress__has(progress, &files[i].name))
			deleted += !unlinkat(waiting, NAME_TEXT(&files[i].name), 0);
	return deleted;
}

int history_progress__write(int dir, const char *folder, const struct history_progress *progress)
{
	int ret = change_progress(dir, folder, progress);

	delete_waiting(dir, folder, progress);
	return ret;
}

static int by_name(const void *left, const void *right)
{
	const struct stored_file *a = left, *b = right;

	return names__compare(&a->name, &b->name);
}

int history_files__list(const char *folder, struct stored_file **files, size_t *count)
{
	autofree struct stored_file *waiting = NULL;
	int ret = names__list(AT_FDCWD, folder, files, count);
	struct stored_file *all;
	size_t nr_waiting = 0;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" HISTORY_WAITING_DIR, folder);
	if (ret || names__list(AT_FDCWD, path, &waiting, &nr_waiting) || !nr_waiting)
		return ret;
	all = reallocarray(*files, *count + nr_waiting, sizeof(*all));
	if (!all)
		return -ENOMEM;
	*files = all;
	memcpy(all + *count, waiting, nr_waiting * sizeof(*all));
	*count += nr_waiting;
	qsort(all, *count, sizeof(*all), by_name);
	return 0;
}

bool history_files__hold(int dir, const struct stored_file *file, uint64_t room)
{
	autofree struct stored_file *files = NULL;
	char name[STORE_NAME_MAX], path[PATH_MAX];
	uint64_t bytes = file->size;
	size_t count = 0;

	mkdirat(dir, HISTORY_DIR, 0777);
	mkdirat(dir, HISTORY_WAITING_DIR, 0777);
	if (names__list(dir, HISTORY_WAITING_DIR, &files, &count) || count >= MAX_WAITING_FILES)
		return false;
	for (size_t i = 0; i < count; i++)
		bytes += files[i].size;
	snprintf(path, sizeof(path), HISTORY_WAITING_DIR "/%s", names__format(&file->name, name));
	return bytes <= room && !renameat(dir, name, dir, path);
}

void history_files__give_up(int dir)
{
	struct history_progress progress = history_progress__read(dir, ".");

	delete_waiting(dir, ".", &progress);
	for (size_t left = delete_waiting(dir, ".", NULL); left; left--)
		history_progress__count_missed(dir, ".");
}

void history_files__erase(int dir)
{
	int fd = openat(dir, HISTORY_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	autoclosedir DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (!list) {
		close_fd(&fd);
		return;
	}
	/* A summarizer holds this while it runs. */
	TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
	delete_waiting(dir, ".", NULL);
	for (const struct dirent *entry; (entry = readdir(list));)
		unlinkat(fd, entry->d_name, 0);
	unlinkat(dir, HISTORY_WAITING_DIR, AT_REMOVEDIR);
	unlinkat(dir, HISTORY_DIR, AT_REMOVEDIR);
}
