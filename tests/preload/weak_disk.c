// SPDX-License-Identifier: GPL-2.0-only
/*
 * Notes in $WEAK_JOURNAL each change and sync under the directory $WEAK_DISK, from which
 * disk_model.py works out what a power cut leaves. Nothing is really synced.
 *
 * Of the calls there, or of those named $WEAK_CALL, number $WEAK_FIRST and $WEAK_MORE after it
 * fail with EIO. A write that fails has done half. With $WEAK_EVICT, a sync that fails also takes
 * what was appended since the last one out of the cache.
 *
 * With $WEAK_ALL it also notes .sessions, and the calls that only files other than recordings get.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MAX_FDS 1024

static off_t synced_size[MAX_FDS];

static long setting(const char *name)
{
	return strtol(getenv(name) ?: "0", NULL, 10);
}

/* The whole path of a name in a directory, or of a descriptor; NULL if it is not on the disk. */
static const char *locate(char path[PATH_MAX], int fd, const char *name)
{
	const char *disk = getenv("WEAK_DISK");
	ssize_t length = 0;
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!name || *name != '/')
		length = readlink(link, path, PATH_MAX - 1);
	if (!disk || length < 0)
		return NULL;
	snprintf(path + length, PATH_MAX - length, "%s%s", name && length ? "/" : "", name ?: "");
	if (strstr(path, "/.sessions") && !setting("WEAK_ALL"))
		return NULL;
	return strncmp(path, disk, strlen(disk)) != 0 ? NULL : path;
}
#define LOCATE(fd, name) locate((char[PATH_MAX]){ 0 }, fd, name)

/* An entry is a line that ends in the number of bytes that follow it. */
__attribute__((format(printf, 3, 4))) static void note(const void *data, size_t size,
						       const char *fmt, ...)
{
	int fd = NEXT(open64)(getenv("WEAK_JOURNAL"), O_WRONLY | O_CREAT | O_APPEND, 0600);
	char line[3 * PATH_MAX];
	struct iovec parts[] = { { line, 0 }, { (void *)data, size } };
	va_list args;

	va_start(args, fmt);
	parts->iov_len = vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	parts->iov_len += sprintf(line + parts->iov_len, " %zu\n", size);
	if (writev(fd, parts, 2) < 0)
		abort();
	close(fd);
}

static bool fails(const char *call, const char *path)
{
	const char *only = getenv("WEAK_CALL");
	long first = setting("WEAK_FIRST"), number;
	static long calls;

	if (!path || (only && strcmp(only, call) != 0))
		return false;
	number = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
	if (!first || number < first || number > first + setting("WEAK_MORE")) {
		note(NULL, 0, "call %s %s", call, path);
		return false;
	}
	note(NULL, 0, "fail %s %s", call, path);
	errno = EIO;
	return true;
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	const char *path = LOCATE(fd, NULL);
	bool failed = fails("write", path);
	/* No write is torn inside a sector. */
	ssize_t done = NEXT(pwrite64)(fd, data, failed ? size / 2 & ~511UL : size, offset);

	if (path && done > 0)
		note(data, done, "write %s %lld", path, (long long)offset);
	if (failed)
		errno = EIO;
	return failed ? -1 : done;
}

ssize_t write(int fd, const void *data, size_t size)
{
	const char *path = setting("WEAK_ALL") ? LOCATE(fd, NULL) : NULL;
	ssize_t done = NEXT(write)(fd, data, size);

	if (path && done > 0)
		note(data, done, "write %s %lld", path, (long long)lseek(fd, 0, SEEK_CUR) - done);
	return done;
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset)
{
	return fails("read", LOCATE(fd, NULL)) ? -1 : NEXT(pread64)(fd, data, size, offset);
}

int ftruncate64(int fd, off64_t size)
{
	const char *path = LOCATE(fd, NULL);

	if (fails("truncate", path) || NEXT(ftruncate64)(fd, size))
		return -1;
	if (path)
		note(NULL, 0, "truncate %s %lld", path, (long long)size);
	return 0;
}

int fallocate64(int fd, int mode, off64_t offset, off64_t size)
{
	return fails("allocate", LOCATE(fd, NULL)) ? -1 : NEXT(fallocate64)(fd, mode, offset, size);
}

static int sync_file(int fd, const char *call)
{
	const char *path = LOCATE(fd, NULL);
	struct stat status;

	if (!path || fd >= MAX_FDS || fstat(fd, &status))
		return 0;
	if (!fails(call, path)) {
		synced_size[fd] = status.st_size;
		note(NULL, 0, "sync %s", path);
		return 0;
	}
	note(NULL, 0, "drop %s", path);
	if (setting("WEAK_EVICT") && S_ISREG(status.st_mode) &&
	    (NEXT(ftruncate64)(fd, synced_size[fd]) || NEXT(ftruncate64)(fd, status.st_size)))
		abort();
	errno = EIO;
	return -1;
}

int fdatasync(int fd)
{
	return sync_file(fd, "fdatasync");
}

int fsync(int fd)
{
	return sync_file(fd, "fsync");
}

static int open_at(int dir, const char *name, int flags, va_list args)
{
	bool creates = flags & O_CREAT;
	mode_t mode = creates || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
	const char *path = LOCATE(dir, name);
	int fd = fails("open", path) ? -1 : NEXT(openat64)(dir, name, flags, mode);

	if (fd >= 0 && fd < MAX_FDS && path) {
		synced_size[fd] = lseek(fd, 0, SEEK_END);
		lseek(fd, 0, SEEK_SET);
		if (creates)
			note(NULL, 0, "create %s", path);
	}
	return fd;
}

int openat64(int dir, const char *name, int flags, ...)
{
	va_list args;
	int fd;

	va_start(args, flags);
	fd = open_at(dir, name, flags, args);
	va_end(args);
	return fd;
}

int open64(const char *name, int flags, ...)
{
	va_list args;
	int fd;

	va_start(args, flags);
	fd = open_at(AT_FDCWD, name, flags, args);
	va_end(args);
	return fd;
}

int fstatat64(int dir, const char *name, struct stat64 *status, int flags)
{
	return fails("stat", LOCATE(dir, name)) ? -1 : NEXT(fstatat64)(dir, name, status, flags);
}

int mkdir(const char *name, mode_t mode)
{
	const char *path = LOCATE(AT_FDCWD, name);

	if (fails("mkdir", path) || NEXT(mkdir)(name, mode))
		return -1;
	if (path)
		note(NULL, 0, "mkdir %s", path);
	return 0;
}

int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned int flags)
{
	const char *path = LOCATE(from_dir, from);

	if (fails("rename", path) || NEXT(renameat2)(from_dir, from, to_dir, to, flags))
		return -1;
	if (path)
		note(NULL, 0, "rename %s %s", path, LOCATE(to_dir, to));
	return 0;
}

int renameat(int from_dir, const char *from, int to_dir, const char *to)
{
	return setting("WEAK_ALL") ? renameat2(from_dir, from, to_dir, to, 0) :
				     NEXT(renameat)(from_dir, from, to_dir, to);
}

int rename(const char *from, const char *to)
{
	return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int dir, const char *name, int flags)
{
	const char *path = LOCATE(dir, name);

	if (fails("unlink", path) || NEXT(unlinkat)(dir, name, flags))
		return -1;
	if (path)
		note(NULL, 0, "unlink %s", path);
	return 0;
}
