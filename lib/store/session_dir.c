// SPDX-License-Identifier: GPL-2.0-only
#include "store/session_dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"

#define WAITING_DIR HISTORY_DIR "/waiting"
#define PROGRESS_FILE HISTORY_DIR "/progress"
#define MAX_WAITING_FILES 1024
/* A file system stamps times this coarsely, so a later change may leave a fresh one as it is. */
#define MTIME_STEP (20 * MSEC)

static int append_files(int at, const char *path, enum file_kinds kinds, struct stored_file **files,
			size_t *count)
{
	autoclosedir DIR *dir = io__open_directory(at, path, 0);

	for (const struct dirent *entry; dir && (errno = 0, entry = readdir(dir));) {
		struct stat st = { .st_mode = S_IFREG };
		struct file_name name;

		if (!names__parse(entry->d_name, &name) ||
		    !(kinds & (name.open ? FILES_OPEN : FILES_SEALED)))
			continue;
		if (!(kinds & FILES_BY_NAME_ALONE) &&
		    fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW)) {
			if (errno == ENOENT)
				continue;
			return -errno;
		}
		if (!S_ISREG(st.st_mode))
			continue;
		if (!ARRAY_APPEND(*files, *count))
			return -ENOMEM;
		(*files)[*count - 1] =
			(struct stored_file){ name, st.st_size, clock__nanoseconds(st.st_mtim) };
	}
	return -errno;
}

static int by_name(const void *left, const void *right)
{
	const struct stored_file *a = left, *b = right;

	return names__compare(&a->name, &b->name);
}

int session_dir__list(int at, const char *path, enum file_kinds kinds, struct stored_file **files,
		      size_t *count)
{
	size_t complete = 0;
	int ret = 0;

	*files = NULL;
	*count = 0;
	if (kinds & (FILES_SEALED | FILES_OPEN))
		ret = append_files(at, path, kinds, files, count);
	/* In this order, one that goes to wait meanwhile is listed at least once. */
	if (!ret && kinds & FILES_WAITING) {
		complete = *count;
		ret = append_files(at, PATH_IN(path, WAITING_DIR), kinds | FILES_SEALED, files,
				   count);
		ret = ret == -ENOENT || ret == -ENOTDIR ? 0 : ret;
	}
	if (ret)
		*count = complete;
	if (*files)
		qsort(*files, *count, sizeof(**files), by_name);
	return ret;
}

char *session_dir__next_place(const char *file, char next[PATH_MAX])
{
	const char *name = basename(file), *suffix = strrchr(name, '.');

	if (suffix && !strcmp(suffix, STORE_OPEN_SUFFIX))
		snprintf(next, PATH_MAX, "%.*s", (int)(suffix - file), file);
	else
		snprintf(next, PATH_MAX, "%.*s" WAITING_DIR "/%s", (int)(name - file), file, name);
	return next;
}

static int open_progress(int at, const char *path, int flags)
{
	return openat(at, PATH_IN(path, PROGRESS_FILE), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      0666);
}

static struct history_progress read_progress(int fd)
{
	struct history_progress progress = { 0 };

	if (fd < 0 || pread(fd, &progress, sizeof(progress) - 1, 0) <
			      (ssize_t)offsetof(struct history_progress, shortfall))
		return (struct history_progress){ 0 };
	return progress;
}

struct history_progress history_progress__read(int at, const char *path)
{
	autoclose int fd = open_progress(at, path, O_RDONLY);

	return read_progress(fd);
}

static bool is_summed(const struct history_progress *progress, const struct stored_file *file)
{
	struct file_name last = { progress->start, progress->sequence, false };

	return progress->start && names__compare(&file->name, &last) <= 0;
}

/* Without a replacement, it counts one more missed file. */
static int change_progress(int at, const char *path, const struct history_progress *replacement)
{
	struct history_progress old, new;
	autoclose int fd = -1;

	mkdirat(at, PATH_IN(path, HISTORY_DIR), 0777);
	fd = open_progress(at, path, O_RDWR | O_CREAT);
	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
		return -errno;
	old = read_progress(fd);
	new = replacement ? *replacement : old;
	new.missed = old.missed + !replacement;
	return io__pwrite(fd, &new, sizeof(new), 0);
}

/* Deletes the waiting files that progress has, or else all. Gives how many. */
static size_t delete_waiting(int at, const char *path, const struct history_progress *progress)
{
	autoclose int waiting = openat(at, PATH_IN(path, WAITING_DIR),
				       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	autofree struct stored_file *files = NULL;
	size_t count, deleted = 0;

	session_dir__list(waiting, ".", FILES_SEALED, &files, &count);
	for (size_t i = 0; i < count; i++)
		if (!progress || is_summed(progress, &files[i]))
			deleted += !unlinkat(waiting, NAME_TEXT(&files[i].name), 0);
	return deleted;
}

int history_progress__write(int at, const char *path, const struct history_progress *progress)
{
	int ret = change_progress(at, path, progress);

	delete_waiting(at, path, progress);
	return ret;
}

/* Gives the session's name, within text. */
static const char *split_path(const char *path, char text[PATH_MAX])
{
	char *slash;

	snprintf(text, PATH_MAX, "%s%s", *path == '/' ? "/" : "./", path);
	while (!(slash = strrchr(text, '/'))[1] && slash > text)
		*slash = '\0';
	*slash = '\0';
	return slash + 1;
}

void session_dir__load(struct session_dir *dir, int held, const char *path, bool summarized)
{
	*dir = (struct session_dir){ held, path, held == AT_FDCWD ? path : ".",
				     .summarized = summarized };
	dir->progress = history_progress__read(held, dir->path_from_at);
	dir->name = split_path(path, dir->state_dir);
}

void session_dir__load_sent(struct session_dir *dir, uint64_t destination)
{
	dir->uploaded = destination;
	if (destination)
		sent__load(&dir->sent, dir->state_dir, dir->name, destination);
}

void session_dir__release(struct session_dir *dir)
{
	sent__release(&dir->sent);
}

static bool is_unsummed(const struct session_dir *dir, const struct stored_file *file)
{
	return dir->summarized && !is_summed(&dir->progress, file);
}

bool session_dir__is_unsent(const struct session_dir *dir, const struct stored_file *file)
{
	return dir->uploaded && !sent__has(&dir->sent, file);
}

static bool has_room_to_wait(const struct session_dir *dir, uint64_t bytes, uint64_t room)
{
	autofree struct stored_file *files = NULL;
	size_t count;

	mkdirat(dir->at, PATH_IN(dir->path_from_at, HISTORY_DIR), 0777);
	mkdirat(dir->at, PATH_IN(dir->path_from_at, WAITING_DIR), 0777);
	if (session_dir__list(dir->at, dir->path_from_at, FILES_WAITING, &files, &count))
		return false;
	for (size_t i = 0; i < count; i++)
		bytes += files[i].size;
	return bytes <= room && count < MAX_WAITING_FILES;
}

bool session_dir__retire(const struct session_dir *dir, const struct stored_file *file, bool unsent,
			 uint64_t room, struct error *err)
{
	const char *path = PATH_IN(dir->path_from_at, NAME_TEXT(&file->name));
	bool unsummed = is_unsummed(dir, file);
	char next[PATH_MAX];
	bool waits = unsummed && room && has_room_to_wait(dir, file->size, room) &&
		     !renameat(dir->at, path, dir->at, session_dir__next_place(path, next));

	if (!waits && unlinkat(dir->at, path, 0)) {
		if (errno == ENOENT)
			return true;
		error__errno(err, errno, "cannot delete '%s/%s'", dir->path, basename(path));
		return false;
	}
	if (unsummed && !waits)
		change_progress(dir->at, dir->path_from_at, NULL);
	if (unsent)
		upload_state__count_unsent(dir->state_dir, err);
	return true;
}

void session_dir__drop_waiting(int held)
{
	struct history_progress progress = history_progress__read(held, ".");

	delete_waiting(held, ".", &progress);
	for (size_t left = delete_waiting(held, ".", NULL); left; left--)
		change_progress(held, ".", NULL);
}

void session_dir__erase_history(int held)
{
	autoclosedir DIR *history = io__open_directory(held, HISTORY_DIR, O_NOFOLLOW);

	if (!history)
		return;
	/* A summarizer holds this while it runs. */
	TEMP_FAILURE_RETRY(flock(dirfd(history), LOCK_EX));
	delete_waiting(held, ".", NULL);
	for (const struct dirent *entry; (entry = readdir(history));)
		unlinkat(dirfd(history), entry->d_name, 0);
	unlinkat(held, WAITING_DIR, AT_REMOVEDIR);
	unlinkat(held, HISTORY_DIR, AT_REMOVEDIR);
}

/* It changes with the files and with the sent list. 0 if the next change might not show. */
static uint64_t stamp_of(const char *path, const char *sent_list)
{
	const char *const sources[] = { path, PATH_IN(path, WAITING_DIR), sent_list };
	uint64_t stable = clock__now(CLOCK_REALTIME) - MTIME_STEP, stamp = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct stat st;
		uint64_t modified = stat(sources[i], &st) ? 0 : clock__nanoseconds(st.st_mtim);

		if (modified >= stable)
			return 0;
		stamp += modified;
	}
	return stamp;
}

void session_dir__count(const char *path, uint64_t destination, struct file_counts *counts)
{
	autosessiondir struct session_dir dir = { 0 };
	autofree struct stored_file *sealed = NULL, *waiting = NULL;
	uint64_t stamp;
	size_t count;

	session_dir__load(&dir, AT_FDCWD, path, true);
	stamp = stamp_of(path, SENT_LIST_PATH(dir.state_dir, dir.name));
	if (stamp)
		stamp += destination + dir.progress.start + dir.progress.sequence;
	if (stamp && stamp == counts->stamp)
		return;
	*counts = (struct file_counts){ .stamp = stamp };
	session_dir__load_sent(&dir, destination);
	session_dir__list(AT_FDCWD, path, FILES_SEALED, &sealed, &count);
	for (size_t i = 0; i < count; i++) {
		counts->files++;
		counts->bytes += sealed[i].size;
		counts->last_sealed = sealed[i].modified;
		counts->unsummed += is_unsummed(&dir, &sealed[i]);
		if (session_dir__is_unsent(&dir, &sealed[i])) {
			counts->unsent++;
			counts->unsent_bytes += sealed[i].size;
		}
	}
	session_dir__list(AT_FDCWD, path, FILES_WAITING, &waiting, &count);
	for (size_t i = 0; i < count; i++)
		counts->unsummed += is_unsummed(&dir, &waiting[i]);
}
