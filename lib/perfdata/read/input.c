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

void input__release(struct input *input)
{
	buf__release(&input->bytes);
	input->head = 0;
}

void *input__room(struct input *input, size_t more)
{
	if (input->head) {
		memmove(input->bytes.data, input__at(input), input__held(input));
		input->bytes.size -= input->head;
		input->head = 0;
	}
	return buf__reserve(&input->bytes, more);
}

static bool wait_for_input(int fd, int timeout_ms)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms)) != 0;
}

size_t input__fill(struct input *input, size_t size)
{
	while (input__held(input) < size && !input->error) {
		uint64_t next = input->offset + input__held(input);
		size_t step = MIN(MAX(input->offset, FIRST_READ), LARGEST_READ);
		void *room;
		ssize_t n;

		if (next >= input->end)
			break;
		step = MIN(step, input->end - next);
		room = input__room(input, step);
		if (!room) {
			input->error = -ENOMEM;
			break;
		}
		n = input->stream ? read(input->fd, room, step) :
				    pread(input->fd, room, step, input->base + next);
		if (n > 0)
			input->bytes.size += n;
		else if (n == 0)
			input->end = next;
		else if (errno == EAGAIN)
			wait_for_input(input->fd, -1);
		else if (errno != EINTR)
			input->error = -errno;
	}
	return input__held(input);
}

void input__seek(struct input *input, uint64_t offset, uint64_t end)
{
	input->bytes.size = input->head = 0;
	input->offset = offset;
	input->end = end;
}

bool input__ready(const struct input *input, int timeout_ms)
{
	return !input->stream || input__held(input) || wait_for_input(input->fd, timeout_ms);
}

int input__spool(struct input *input)
{
	autoclose int fd = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/perfrecd-XXXXXX", secure_getenv("TMPDIR") ?: "/tmp");
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	unlink(path);
	while (input__has(input, 1)) {
		int ret = io__write(fd, input__at(input), input__held(input));

		if (ret)
			return ret;
		input__take(input, input__held(input));
	}
	if (input->error)
		return input->error;
	input__seek(input, 0, input->offset);
	input->fd = fd;
	input->stream = false;
	return TAKE_FD(fd);
}
