// SPDX-License-Identifier: GPL-2.0-only
#include "store/upload_state.h"

#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/io.h"

static int open_state(const char *state_dir, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/.upload-books", state_dir);
	return open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0640);
}

/* The count is absent from the file until it is first raised. */
static struct upload_state read_state(int fd)
{
	struct upload_state state = { 0 };

	if (fd < 0 || pread(fd, &state, sizeof(state), 0) < 0)
		return (struct upload_state){ 0 };
	return state;
}

struct upload_state upload_state__read(const char *state_dir)
{
	autoclose int fd = open_state(state_dir, O_RDONLY);

	return read_state(fd);
}

int upload_state__set_destination(const char *state_dir, uint64_t destination)
{
	autoclose int fd = -1;

	if (upload_state__read(state_dir).destination == destination)
		return 0;
	fd = open_state(state_dir, O_WRONLY | O_CREAT);
	return fd < 0 ? -errno :
			io__pwrite(fd, &destination, sizeof(destination),
				   offsetof(struct upload_state, destination));
}

static int raise_count(const char *state_dir, uint64_t files)
{
	autoclose int fd = open_state(state_dir, O_RDWR);

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
		return -errno;
	files += read_state(fd).deleted_unsent;
	return io__pwrite(fd, &files, sizeof(files), offsetof(struct upload_state, deleted_unsent));
}

int upload_state__count_unsent(const char *state_dir, uint64_t files, struct error *err)
{
	int ret = files ? raise_count(state_dir, files) : 0;

	return ret ? error__errno(err, -ret, "cannot count the files that were deleted unsent") : 0;
}
