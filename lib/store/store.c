// SPDX-License-Identifier: GPL-2.0-only
#include "store/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/io.h"
#include "perfdata/read/reader.h"
#include "perfdata/repair/recover.h"
#include "store/ages.h"

enum {
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 10000,
	CHANGES_BETWEEN_SCANS = 64
};

/* Further apart than this, a file's last sample and its mtime are by clocks that differ. */
#define LONGEST_UNSYNCED (600 * SEC)

struct store {
	char *path;
	int dir;
	struct retention retention;
	struct file_name last; /* the greatest name seen or made */

	/* The sealed files are files[first] to files[end - 1], oldest first. */
	struct stored_file *files;
	size_t first, end;
	uint64_t bytes;

	/* The directory's mtime after our last change shows whether others have made one. */
	uint64_t seen;
	bool changed_by_others;
	unsigned int unscanned_changes;

	struct ages ages;
	uint64_t bytes_retained; /* at the end of the last store__retain() */
	uint64_t floor_cap;	 /* the bytes in use when free space fell below the floor */
	bool below_floor;

	struct file_name *left_open;
	size_t nr_left_open;
	bool retry_recovery;
	bool sync_failed;
	uint64_t recovered;
};

static void look_at_directory(struct store *store, bool after_own_change)
{
	struct stat st;

	if (fstat(store->dir, &st))
		return;
	if (!after_own_change && clock__nanoseconds(st.st_mtim) != store->seen)
		store->changed_by_others = true;
	store->seen = clock__nanoseconds(st.st_mtim);
}

static void look_at_clock(struct store *store)
{
	size_t count = store->end - store->first;

	ages__look(&store->ages, count ? store->files + store->first : NULL, count);
	ages__save(&store->ages, store->dir);
}

/* Reads the list of sealed files anew. The first scan also notes those that were left open. */
static int scan(struct store *store, bool first, struct error *err)
{
	autofree struct stored_file *files = NULL;
	size_t count;
	int ret;

	look_at_directory(store, true);
	ret = session_dir__list(store->dir, ".", FILES_SEALED | FILES_OPEN, &files, &count);
	if (ret)
		return error__errno(err, -ret, "cannot list '%s'", store->path);
	free(store->files);
	store->files = TAKE_PTR(files);
	store->first = store->end = store->bytes = store->unscanned_changes = 0;
	store->changed_by_others = false;

	for (size_t i = 0; i < count; i++) {
		struct stored_file file = store->files[i];

		if (names__compare(&file.name, &store->last) > 0)
			store->last = file.name;
		if (!file.name.open) {
			store->bytes += file.size;
			store->files[store->end++] = file;
		} else if (first) {
			if (!ARRAY_APPEND(store->left_open, store->nr_left_open))
				return error__oom(err);
			store->left_open[store->nr_left_open - 1] = file.name;
		}
	}
	return 0;
}

static int take_directory(struct store *store, bool first, struct error *err)
{
	autoclose int dir = -1;
	int ret = io__make_directory(store->path);

	if (!ret && (dir = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		ret = -errno;
	if (ret) {
		error__errno(err, -ret, "cannot use the directory '%s'", store->path);
		return error__cure(err, "It must be a directory that you may write to.");
	}
	/* A writer that was just killed holds its lock until the kernel has torn it down. */
	for (int tries = 0; flock(dir, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; tries++) {
		if (tries == LOCK_TRIES) {
			error__set(err, EBUSY, "another recorder is writing to '%s'", store->path);
			return error__cure(err, "Stop it, or choose another directory.");
		}
		usleep(LOCK_PAUSE_US);
	}
	close_fd(&store->dir);
	store->dir = TAKE_FD(dir);
	return scan(store, first, err);
}

static int remember(struct store *store, const struct file_name *name)
{
	struct stat st;
	size_t at = store->end;

	if (fstatat(store->dir, NAME_TEXT(name), &st, AT_SYMLINK_NOFOLLOW))
		return -errno;
	while (at > store->first && names__compare(&store->files[at - 1].name, name) > 0)
		at--;
	if (at > store->first && !names__compare(&store->files[at - 1].name, name))
		return 0;
	if (!ARRAY_APPEND(store->files, store->end))
		return -ENOMEM;
	memmove(store->files + at + 1, store->files + at,
		(store->end - 1 - at) * sizeof(*store->files));
	store->files[at] =
		(struct stored_file){ *name, st.st_size, clock__nanoseconds(st.st_mtim) };
	store->bytes += st.st_size;
	return 0;
}

static int rename_new(int dir, const char *from, const char *to)
{
	if (!renameat2(dir, from, dir, to, RENAME_NOREPLACE))
		return 0;
	/* NFS and some FUSE file systems lack the flag. A link replaces nothing either. */
	if (errno != EINVAL || linkat(dir, from, dir, to, 0) || unlinkat(dir, from, 0))
		return -errno;
	return 0;
}

/*
 * After a sync that failed the kernel takes the directory to be clean, and the next would write
 * nothing. A name that comes and goes makes it write the entries again.
 */
static int sync_directory(int dir, bool again)
{
	static const char scratch[] = ".resync";

	if (again) {
		autoclose int fd =
			openat(dir, scratch, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd < 0 ? errno != EACCES : unlinkat(dir, scratch, 0) && errno != ENOENT)
			return -errno;
	}
	return fsync(dir) && errno != EINVAL ? -errno : 0;
}

int store__sync(struct store *store)
{
	autoclose int above = openat(store->dir, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret = above >= 0	  ? sync_directory(above, store->sync_failed) :
		  errno == EACCES ? 0 :
				    -errno;

	if (!ret)
		ret = sync_directory(store->dir, store->sync_failed);
	/* A directory that has been deleted has nothing to sync. */
	store->sync_failed = ret && ret != -ENOENT;
	return store->sync_failed ? ret : 0;
}

static int publish(struct store *store, struct file_name from, struct file_name to)
{
	int ret;

	from.open = true;
	to.open = false;
	look_at_directory(store, false);
	ret = rename_new(store->dir, NAME_TEXT(&from), NAME_TEXT(&to));
	if (!ret || ret == -ENOENT)
		ret = store__sync(store);
	look_at_directory(store, true);
	/* On a retry the rename may be done already; remember() fails if the file is gone. */
	return ret ?: remember(store, &to);
}

/*
 * A file's age, and the gap after it, run from its last sample and not from its recovery. After a
 * power cut its mtime may be that of a write that was lost.
 */
static void date_recovered(int fd, const struct stat *before)
{
	uint64_t written = clock__nanoseconds(before->st_mtim);
	CLEANUP(reader__free) struct reader *reader = NULL;
	uint64_t wall, clock, first, last;
	struct error ignored;
	int clockid;

	if (!reader__open_fd(fd, "", READER_HEADER_ONLY, &reader, &ignored) &&
	    header__clock(reader__header(reader), &clockid, &wall, &clock)) {
		if (header__sample_time(reader__header(reader), &first, &last) && last > clock)
			wall += last - clock;
		if (wall > written || written - wall < LONGEST_UNSYNCED)
			written = wall;
	}
	futimens(fd, (struct timespec[]){ before->st_atim, clock__timespec(written) });
}

static int recover(struct store *store, const struct file_name *name)
{
	autoclose int fd = openat(store->dir, NAME_TEXT(name), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	uint64_t nr_samples;
	struct error why;
	struct stat st;
	int ret;

	/* A sweep may be at it. Then the file is gone by the time that we have the lock. */
	if (fd >= 0)
		flock(fd, LOCK_EX);
	if (fd < 0 || fstatat(store->dir, NAME_TEXT(name), &st, AT_SYMLINK_NOFOLLOW)) {
		if (errno != ENOENT)
			return -errno;
		remember(store, &(struct file_name){ name->start, name->sequence, false });
		return 0;
	}
	ret = recover__seal(fd, &nr_samples, &why);
	if (ret == -ENODATA)
		return unlinkat(store->dir, NAME_TEXT(name), 0) ? -errno : 0;
	date_recovered(fd, &st);
	if (ret)
		return ret;

	ret = publish(store, *name, *name);
	if (ret == -EEXIST && st.st_nlink > 1)
		return unlinkat(store->dir, NAME_TEXT(name), 0) ? -errno : 0;
	if (ret == -EEXIST) {
		store->last = names__next(&store->last, 0);
		ret = publish(store, *name, store->last);
	}
	if (!ret) {
		store->recovered++;
		store->bytes_retained += fstat(fd, &st) ? 0 : st.st_size;
	}
	return ret;
}

void store__recover_all(struct store *store)
{
	size_t kept = 0;

	store->retry_recovery = false;
	for (size_t i = 0; i < store->nr_left_open; i++) {
		int ret = recover(store, &store->left_open[i]);

		if (ret)
			store->left_open[kept++] = store->left_open[i];
		if (ret == -ENOSPC || ret == -EDQUOT || ret == -EIO || ret == -ENOMEM)
			store->retry_recovery = true;
	}
	store->nr_left_open = kept;
	look_at_clock(store);
}

int store__claim(struct store **out, const char *path, const struct retention *retention,
		 struct error *err)
{
	CLEANUP(store__close) struct store *store = calloc(1, sizeof(*store));
	int ret;

	if (!store)
		return error__oom(err);
	store->dir = -1;
	store->retention = *retention;
	store->path = strdup(path);
	if (!store->path)
		return error__oom(err);
	ret = take_directory(store, true, err);
	if (ret)
		return ret;
	store->bytes_retained = store->bytes;
	/* A step since the last look also concerns the files left open, so it waits for them. */
	ages__load(&store->ages, store->dir, ".");
	if (store->nr_left_open)
		ages__save(&store->ages, store->dir);
	else
		look_at_clock(store);
	*out = TAKE_PTR(store);
	return 0;
}

int store__open(struct store **out, const char *path, const struct retention *retention,
		struct error *err)
{
	CLEANUP(store__close) struct store *store = NULL;
	int ret = store__claim(&store, path, retention, err);

	if (!ret && store->nr_left_open) {
		/* A writer who comes meanwhile must not have to wait. */
		flock(store->dir, LOCK_UN);
		store__recover_all(store);
		ret = take_directory(store, false, err);
	}
	if (!ret)
		*out = TAKE_PTR(store);
	return ret;
}

void store__close(struct store *store)
{
	if (!store)
		return;
	/* The time from the last look to the end of this boot will not count. */
	if (store->end > store->first && store->ages.now && !store->nr_left_open)
		look_at_clock(store);
	close_fd(&store->dir);
	free(store->left_open);
	free(store->files);
	free(store->path);
	free(store);
}

/* Someone has deleted or moved the whole directory. */
static bool is_displaced(const struct store *store)
{
	struct stat held, named;

	if (stat(store->path, &named))
		return errno == ENOENT;
	return !fstat(store->dir, &held) &&
	       (held.st_dev != named.st_dev || held.st_ino != named.st_ino);
}

int store__create(struct store *store, uint64_t wall_ns, char name[STORE_NAME_MAX],
		  struct error *err)
{
	struct file_name next;
	int fd = -EEXIST;

	if (is_displaced(store) && take_directory(store, false, err))
		return -err->code;
	next = store->last;
	look_at_directory(store, false);
	while (fd == -EEXIST) {
		struct file_name sealed;

		sealed = next = names__next(&next, wall_ns / SEC);
		sealed.open = false;
		if (!faccessat(store->dir, names__format(&sealed, name), F_OK, 0))
			continue;
		fd = openat(store->dir, NAME_TEXT(&next), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			    0640);
		if (fd < 0)
			fd = -errno;
	}
	look_at_directory(store, true);
	if (fd < 0)
		return error__errno(err, -fd, "cannot create a file in '%s'", store->path);
	store->last = next;
	return fd;
}

int store__publish(struct store *store, const char *name, struct error *err)
{
	struct timespec now = clock__timespec(clock__now(CLOCK_REALTIME));
	struct file_name parsed;
	int ret = -EINVAL;

	if (names__parse(name, &parsed)) {
		/* Its age goes by our clock, and a file server's may be another. */
		parsed.open = true;
		utimensat(store->dir, NAME_TEXT(&parsed), (struct timespec[]){ now, now },
			  AT_SYMLINK_NOFOLLOW);
		ret = publish(store, parsed, parsed);
	}
	return ret ? error__errno(err, -ret, "cannot seal '%s/%s'", store->path, name) : 0;
}

void store__discard(struct store *store, const char *name)
{
	struct file_name parsed;

	if (!names__parse(name, &parsed))
		return;
	parsed.open = true;
	look_at_directory(store, false);
	unlinkat(store->dir, NAME_TEXT(&parsed), 0);
	look_at_directory(store, true);
}

uint64_t store__last_write(const struct store *store)
{
	uint64_t last = store->end > store->first ? store->files[store->end - 1].modified : 0;
	struct stat st;

	if (store->nr_left_open &&
	    !fstatat(store->dir, NAME_TEXT(&store->left_open[store->nr_left_open - 1]), &st, 0))
		last = MAX(last, clock__nanoseconds(st.st_mtim));
	return last;
}

void store__usage(const struct store *store, struct store_usage *usage)
{
	size_t count = store->end - store->first;

	*usage = (struct store_usage){
		.files = count,
		.bytes = store->bytes,
		.last_sealed = count ? store->files[store->end - 1].modified : 0,
		.recovered = store->recovered,
		.left_open = store->nr_left_open,
		.below_floor = store->below_floor,
	};
}

static void forget(struct store *store, size_t at)
{
	struct stored_file *oldest = store->files + store->first;

	store->bytes -= store->files[at].size;
	memmove(oldest + 1, oldest, (at - store->first++) * sizeof(*oldest));
}

/* Others mostly delete the oldest files, which takes no scan to see. */
static int catch_up(struct store *store, struct error *err)
{
	size_t first = store->first;

	while (store->first < store->end &&
	       faccessat(store->dir, NAME_TEXT(&store->files[store->first].name), F_OK, 0) &&
	       errno == ENOENT)
		forget(store, store->first);
	look_at_directory(store, false);
	if (!TAKE(store->changed_by_others, false))
		return 0;
	if (store->first != first && ++store->unscanned_changes < CHANGES_BETWEEN_SCANS &&
	    store->end - store->first > CHANGES_BETWEEN_SCANS)
		return 0;
	return scan(store, false, err);
}

/* Below the floor new files replace old ones. Whatever else fills the disk costs no history. */
static void check_floor(struct store *store)
{
	struct statvfs fs;
	bool below = store->retention.free_floor && !fstatvfs(store->dir, &fs) && fs.f_blocks &&
		     (uint64_t)fs.f_bavail * fs.f_frsize < store->retention.free_floor;

	if (below && !store->below_floor)
		store->floor_cap = store->bytes_retained;
	store->below_floor = below;
}

static bool oldest_has_expired(const struct store *store)
{
	uint64_t age = store->retention.keep_age;

	return age && ages__of(&store->ages, &store->files[store->first]) > age;
}

static bool one_must_go(const struct store *store)
{
	const struct retention *limits = &store->retention;
	size_t count = store->end - store->first;

	if (!count)
		return false;
	if (oldest_has_expired(store) || (limits->keep_files && count > limits->keep_files))
		return true;
	if (count == 1)
		return false;
	return (limits->keep_size && store->bytes > limits->keep_size) ||
	       (store->below_floor && store->bytes > store->floor_cap);
}

/* The oldest file that is uploaded, or else the oldest. Those before *from are known not to be. */
static size_t choose_victim(const struct store *store, const struct session_dir *dir, size_t *from)
{
	for (*from = MAX(*from, store->first); *from + 1 < store->end; ++*from)
		if (!session_dir__is_unsent(dir, &store->files[*from]))
			return *from;
	return store->first;
}

static int delete_excess(struct store *store, struct error *err)
{
	/* A full disk waits for no summary. */
	bool may_wait = store->retention.summarized && !store->below_floor;
	uint64_t room = may_wait ? MAX(store->retention.keep_size / 4, LEAST_WAITING_ROOM) : 0;
	autosessiondir struct session_dir dir = { 0 };
	size_t from = 0;

	session_dir__load(&dir, store->dir, store->path, store->retention.summarized);
	session_dir__load_sent(&dir, upload_state__read(dir.state_dir).destination);
	if (!may_wait)
		session_dir__drop_waiting(store->dir);
	err->code = 0;
	while (one_must_go(store)) {
		size_t at = oldest_has_expired(store) ? store->first :
							choose_victim(store, &dir, &from);
		const struct stored_file *file = &store->files[at];

		/* One file that cannot be deleted must not shield all those after it. */
		session_dir__retire(&dir, file, session_dir__is_unsent(&dir, file), room, err);
		forget(store, at);
	}
	return -err->code;
}

int store__retain(struct store *store, struct error *err)
{
	int ret = catch_up(store, err);

	if (ret)
		return ret;
	if (store->retry_recovery)
		store__recover_all(store);
	check_floor(store);
	look_at_clock(store);
	if (one_must_go(store))
		ret = delete_excess(store, err);
	/* The places of those that have gone are used again once they are the greater part. */
	if (2 * store->first > store->end) {
		store->end -= store->first;
		memmove(store->files, store->files + TAKE(store->first, 0),
			store->end * sizeof(*store->files));
	}
	if (store->first == store->end)
		look_at_clock(store);
	look_at_directory(store, true);
	store->changed_by_others = ret != 0;
	store->bytes_retained = store->bytes;
	return ret;
}

int store__erase(struct store *store, struct error *err)
{
	for (size_t i = 0; i < store->nr_left_open; i++)
		unlinkat(store->dir, NAME_TEXT(&store->left_open[i]), 0);
	for (; store->first < store->end; forget(store, store->first))
		if (unlinkat(store->dir, NAME_TEXT(&store->files[store->first].name), 0) &&
		    errno != ENOENT)
			return error__errno(err, errno, "cannot empty '%s'", store->path);
	session_dir__erase_history(store->dir);
	unlinkat(store->dir, AGES_FILE, 0);
	rmdir(store->path);
	return 0;
}
