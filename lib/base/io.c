// SPDX-License-Identifier: GPL-2.0-only
#include "base/io.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"

int io__write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (n < 0)
			return -errno;
		done += n;
	}
	return 0;
}

int io__pwrite(int fd, const void *data, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pwrite(fd, (const char *)data + done, size - done, offset + done));

		if (n < 0)
			return -errno;
		done += n;
	}
	return 0;
}

int io__pread(int fd, void *data, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, (char *)data + done, size - done, offset + done));

		if (n <= 0)
			return n ? -errno : -ENODATA;
		done += n;
	}
	return 0;
}

static int read_all(int fd, size_t limit, struct buf *out)
{
	enum {
		STEP = 16384
	};
	size_t start = out->size;

	for (;;) {
		char *end = buf__reserve(out, STEP);
		ssize_t n;

		if (!end)
			return -ENOMEM;
		n = TEMP_FAILURE_RETRY(read(fd, end, STEP));
		if (n <= 0) {
			*end = '\0';
			return n ? -errno : 0;
		}
		out->size += n;
		if (out->size - start > limit)
			return -EFBIG;
	}
}

bool io__is_readable(int fd, uint64_t patience)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, patience / MSEC)) > 0;
}

int io__read_file(int dir_fd, const char *path, size_t limit, struct buf *out)
{
	autoclose int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : read_all(fd, limit, out);
}

int io__read_plain_file(const char *path, size_t limit, struct buf *out)
{
	autoclose int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		return -errno;
	return S_ISREG(st.st_mode) ? read_all(fd, limit, out) : -EINVAL;
}

int io__replace_file(const char *path, const void *data, size_t size)
{
	const char *name = basename(path);
	autoclose int fd = -1;
	char draft[PATH_MAX];
	int ret;

	if (snprintf(draft, sizeof(draft), "%.*s.%s.new", (int)(name - path), path, name) >=
	    (int)sizeof(draft))
		return -ENAMETOOLONG;
	fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0640);
	ret = fd < 0 ? -errno : io__write(fd, data, size);
	if (!ret && (fdatasync(fd) || rename(draft, path)))
		ret = -errno;
	if (ret)
		unlink(draft);
	return ret;
}

int io__read_line(char *text, size_t size, const char *path_fmt, ...)
{
	autoclose int fd = -1;
	char path[PATH_MAX];
	va_list args;
	ssize_t n;

	text[0] = '\0';
	va_start(args, path_fmt);
	n = vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	if (n >= (ssize_t)sizeof(path))
		return -ENAMETOOLONG;

	fd = open(path, O_RDONLY | O_CLOEXEC);
	n = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));
	if (n < 0)
		return -errno;
	while (n > 0 && isspace((unsigned char)text[n - 1]))
		n--;
	text[n] = '\0';
	return 0;
}

FILE *io__open_text(const char *path_fmt, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_fmt);
	vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	return fopen(path, "re");
}

int io__make_directory(const char *path)
{
	char parent[PATH_MAX], *slash;
	int ret;

	if (!mkdir(path, 0750) || errno == EEXIST)
		return 0;
	if (errno != ENOENT)
		return -errno;
	snprintf(parent, sizeof(parent), "%s", path);
	slash = strrchr(parent, '/');
	if (!slash || slash == parent)
		return -ENOENT;
	*slash = '\0';
	ret = io__make_directory(parent);
	if (ret)
		return ret;
	return !mkdir(path, 0750) || errno == EEXIST ? 0 : -errno;
}

DIR *io__open_directory(int dir_fd, const char *path, int flags)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		close_fd(&fd);
	return dir;
}

char *io__join(char path[PATH_MAX], const char *folder, const char *name)
{
	if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
		*path = '\0';
	return path;
}

const char *io__temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/var/tmp";
}

int io__open_temporary(void)
{
	int fd = open(io__temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd;
}
