// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/read/input.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

/* Reads begin small, for those who want only the header, and end at a size that stays in cache. */
#define FIRST_READ 4096
#define LARGEST_READ (128 * 1024)

void source__release(struct source *source)
{
	buf__release(&source->bytes);
	source->head = 0;
}

void *source__room(struct source *source, size_t more)
{
	if (source->head) {
		memmove(source->bytes.data, source__at(source), source__held(source));
		source->bytes.size -= source->head;
		source->head = 0;
	}
	return buf__reserve(&source->bytes, more);
}

static bool wait_for_input(int fd, int timeout_ms)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms)) != 0;
}

size_t source__fill(struct source *source, size_t size)
{
	while (source__held(source) < size && !source->error) {
		uint64_t next = source->offset + source__held(source);
		size_t step = MIN(MAX(source->offset, FIRST_READ), LARGEST_READ);
		void *room;
		ssize_t n;

		if (next >= source->end)
			break;
		step = MIN(step, source->end - next);
		room = source__room(source, step);
		if (!room) {
			source->error = -ENOMEM;
			break;
		}
		n = source->stream ? read(source->fd, room, step) :
				     pread(source->fd, room, step, source->base + next);
		if (n > 0)
			source->bytes.size += n;
		else if (n == 0)
			source->end = next;
		else if (errno == EAGAIN)
			wait_for_input(source->fd, -1);
		else if (errno != EINTR)
			source->error = -errno;
	}
	return source__held(source);
}

void source__seek(struct source *source, uint64_t offset, uint64_t end)
{
	source->bytes.size = source->head = 0;
	source->offset = offset;
	source->end = end;
}

bool source__ready(const struct source *source, int timeout_ms)
{
	return !source->stream || source__held(source) || wait_for_input(source->fd, timeout_ms);
}

int source__spool(struct source *source)
{
	autoclose int fd = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/perfrecd-XXXXXX", secure_getenv("TMPDIR") ?: "/tmp");
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	unlink(path);
	while (source__has(source, 1)) {
		int ret = io__write(fd, source__at(source), source__held(source));

		if (ret)
			return ret;
		source__take(source, source__held(source));
	}
	if (source->error)
		return source->error;
	source__seek(source, 0, source->offset);
	source->fd = fd;
	source->stream = false;
	return TAKE_FD(fd);
}
