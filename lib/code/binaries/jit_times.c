// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/jit_times.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/entry.h"

/* A file's time is that of the last tick. */
#define TICK (10 * MSEC)
/* A flight recorder writes nothing for days. Past this, the older half of its looks is dropped. */
#define UNWRITTEN_MAX (64 << 10)

static void note(struct jit_times *times, uint64_t time, uint64_t size)
{
	struct buf *text = &times->unwritten;

	if (text->size > UNWRITTEN_MAX) {
		text->size /= 2;
		memmove(text->data, text->data + text->size, text->size);
	}
	jit_journal__add(text, &(struct jit_entry){ JIT_SEEN, time, size, NULL });
}

static uint64_t now_of(const struct jit_times *times)
{
	return clock__now(CLOCK_MONOTONIC) - times->clock_offset;
}

/* When the list was last written; 0 if a step of the wall clock has made that unknown. */
static uint64_t time_of_change(const struct jit_times *times, uint64_t after, uint64_t now)
{
	uint64_t age = clock__now(CLOCK_REALTIME) - times->modified;

	return age + TICK < now && now - age + TICK > after ? now - age : 0;
}

int jit_times__look(struct jit_times *times, int fd, struct stat *status)
{
	uint64_t before = now_of(times), now, changed;

	if (fd < 0 || fstat(fd, status)) {
		if (!times->last.size)
			times->last.time = before;
		return -1;
	}
	if ((uint64_t)status->st_size != times->last.size ||
	    clock__nanoseconds(status->st_mtim) != times->modified) {
		times->modified = clock__nanoseconds(status->st_mtim);
		now = now_of(times);
		changed = time_of_change(times, times->last.time, now);
		if (!times->intact.time)
			times->intact = times->last;
		if ((uint64_t)status->st_size < times->last.size)
			times->unwritten.size = 0;
		else
			jit_times__end(times);
		/* That time is the last line's own. */
		if (changed > times->last.time + TICK &&
		    (uint64_t)status->st_size > times->last.size)
			note(times, changed - TICK, status->st_size - 1);
		note(times, changed ? MIN(changed + TICK, now) : now, status->st_size);
	}
	times->last = (struct jit_entry){ JIT_SEEN, before, status->st_size, NULL };
	return 0;
}

void jit_times__end(struct jit_times *times)
{
	if (times->last.time)
		note(times, times->last.time, times->last.size);
}

static int open_journal(const struct binary_key *key, uint64_t *size)
{
	char path[PATH_MAX];
	int fd = open(layout__entry_path(key, ENTRY_JIT_JOURNAL, path),
		      O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);

	*size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	return fd;
}

uint64_t jit_times__write(struct jit_times *times, const struct binary_key *key, struct room *room)
{
	struct buf *text = &times->unwritten;
	uint64_t size = text->size, old_size;
	autoclose int fd = -1;

	times->intact.time = 0;
	if (!size || room__claim(room, size, size))
		return 0;
	fd = open_journal(key, &old_size);
	if (fd < 0 || io__write(fd, text->data, size))
		return 0;
	buf__release(text);
	return size;
}

uint64_t jit_times__retire(struct jit_times *times, const struct binary_key *key, struct room *room,
			   int saved, uint64_t size)
{
	uint64_t now = now_of(times), changed = time_of_change(times, times->intact.time, now),
		 old_size;
	struct jit_entry entry = { JIT_REWRITTEN, changed ? MIN(changed + TICK, now) : now, size,
				   NULL };
	autoclose int fd = open_journal(key, &old_size);
	autobuf struct buf head = { 0 };
	struct digest digest;

	/* Where the old list cannot be kept, its samples must still not get the new one's names. */
	if (old_size + size > room__jit_list_max(room) || room__claim(room, size, size) ||
	    digest__begin(&digest, saved, size)) {
		entry.size = 0;
		digest__begin(&digest, saved, 0);
	}
	/* Which of the two lists the later looks were at is unknown. */
	times->unwritten.size = 0;
	note(times, entry.time, times->last.size);
	if (times->intact.time)
		jit_journal__add(&head, &(struct jit_entry){ JIT_SEEN, times->intact.time,
							     times->intact.size, NULL });
	jit_journal__add_head(&head, &entry, digest__sum(&digest).value);
	if (fd < 0 || io__write(fd, head.data, head.size))
		return 0;
	for (off_t at = 0; (uint64_t)at < entry.size;)
		if (sendfile(fd, saved, &at, entry.size - at) <= 0)
			break;
	fdatasync(fd);
	return head.size + entry.size;
}
