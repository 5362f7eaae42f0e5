// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes to open perf.data files fail while $BAD_DISK/fail exists, and block while $BAD_DISK/hang
 * does. With $BAD_DISK_STALL_MS, one write in each second takes that long. Each fdatasync adds
 * "PATH SIZE" to $BAD_DISK/synced, and blocks while $BAD_DISK/hang_sync exists.
 */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool is_recording(int fd, char path[PATH_MAX])
{
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, path, PATH_MAX - 1);
	path[length < 0 ? 0 : length] = '\0';
	return strstr(path, "perf.data");
}

static const char *switch_path(char path[PATH_MAX], const char *name)
{
	snprintf(path, PATH_MAX, "%s/%s", getenv("BAD_DISK"), name);
	return path;
}

static bool disk_fails(int fd)
{
	const char *stall = getenv("BAD_DISK_STALL_MS");
	static time_t last_stall;
	char path[PATH_MAX];

	if (!is_recording(fd, path))
		return false;
	if (stall && time(NULL) != last_stall) {
		last_stall = time(NULL);
		usleep(1000 * atoi(stall));
	}
	while (!access(switch_path(path, "hang"), F_OK))
		usleep(10000);
	if (access(switch_path(path, "fail"), F_OK))
		return false;
	errno = EIO;
	return true;
}

ssize_t write(int fd, const void *data, size_t size)
{
	return disk_fails(fd) ? -1 : syscall(SYS_write, fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	return disk_fails(fd) ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

int fdatasync(int fd)
{
	char path[PATH_MAX], name[PATH_MAX];
	struct stat status;
	FILE *log;

	while (is_recording(fd, path) && !access(switch_path(name, "hang_sync"), F_OK))
		usleep(10000);
	if (is_recording(fd, path) && !fstat(fd, &status) &&
	    (log = fopen(switch_path(name, "synced"), "a"))) {
		fprintf(log, "%s %lld\n", path, (long long)status.st_size);
		fclose(log);
	}
	return (int)syscall(SYS_fdatasync, fd);
}
