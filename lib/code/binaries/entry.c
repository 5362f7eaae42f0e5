// SPDX-License-Identifier: GPL-2.0-only
/* Puts files into .debug. */
#include "code/binaries/entry.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"

bool binaries__touch(const struct binary_key *key)
{
	/* The kernel's own "now" is coarse, and so could change nothing. */
	struct timespec now = clock__timespec(clock__now(CLOCK_REALTIME));
	char path[PATH_MAX];

	return !utimensat(AT_FDCWD, layout__entry_path(key, "", path),
			  (struct timespec[]){ now, now }, 0) &&
	       !access(binaries__path(key, path), F_OK);
}

bool binaries__known_sound(const struct binary_key *key)
{
	char path[PATH_MAX];

	return binary_sum__known_sound(binaries__path(key, path));
}

int binaries__check(const struct binary_key *key)
{
	autoclose int fd = -1;
	struct binary_sum sum;
	char path[PATH_MAX];
	struct stat status;
	int ret;

	if (binary_sum__known_sound(binaries__path(key, path)))
		return 0;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	ret = binary_sum__check(path, fd, &sum);
	if (!ret)
		binary_sum__note_sound(path, &status);
	return ret == -EIO ? -EBADMSG : ret;
}

int binaries__lock(const struct binary_key *key)
{
	autoclose int dir = -1;
	char path[PATH_MAX];
	int ret = io__make_directory(layout__entry_path(key, "", path));

	if (ret)
		return ret;
	dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return dir < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) ? -errno : TAKE_FD(dir);
}

int binaries__begin(const struct binary_key *key, struct binary_draft *draft)
{
	draft->fd = mkostemp(
		layout__entry_path(key, BINARY_DRAFT_PREFIX "XXXXXX", draft->temporary), O_CLOEXEC);
	return draft->fd < 0 || fchmod(draft->fd, 0640) ? -errno : 0;
}

int binaries__copy(int to, int from, uint64_t start, uint64_t end)
{
	off_t at = (off_t)start;

	if (lseek(to, at, SEEK_SET) < 0)
		return -errno;
	while ((uint64_t)at < end) {
		ssize_t sent = sendfile(to, from, &at, end - at);

		if (sent <= 0)
			return sent ? -errno : -ESTALE;
	}
	return 0;
}

/* perf 6.1 looks for a module's ELF under the kernel's file name. */
static int link_as_kallsyms(const struct binary_key *key, const char *path)
{
	char other[PATH_MAX];

	unlink(layout__entry_path(key, ENTRY_KALLSYMS, other));
	return link(path, other) ? -errno : 0;
}

/* A recording that outlasts a power cut must find the name, and those of new directories above. */
static void sync_names(char *path, int levels)
{
	while (levels--) {
		autoclose int dir = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		fsync(dir);
	}
}

int binaries__commit(const struct binary_key *key, struct binary_draft *draft)
{
	char path[PATH_MAX], sum[PATH_MAX];
	bool replaces = !access(binaries__path(key, path), F_OK);
	struct stat status;
	int ret;

	if (fstat(draft->fd, &status) || fdatasync(draft->fd))
		return -errno;
	ret = digest__begin(&draft->digest, draft->fd, status.st_size);
	ret = ret ?: binary_sum__write(path, digest__sum(&draft->digest), true);
	if (!ret && layout__sum_path(path, sum))
		sync_names(sum, 1);
	if (ret || rename(draft->temporary, path))
		return ret ?: -errno;
	close_fd(&draft->fd);
	if (key->kind == BINARY_MODULE)
		ret = link_as_kallsyms(key, path);
	if (!ret && !stat(path, &status))
		binary_sum__note_sound(path, &status);
	sync_names(path, replaces ? 1 : 4);
	binaries__touch(key);
	return ret;
}

void binaries__abandon(struct binary_draft *draft)
{
	if (draft->fd >= 0)
		unlink(draft->temporary);
	close_fd(&draft->fd);
}
