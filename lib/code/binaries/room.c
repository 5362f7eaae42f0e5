// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/room.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/inventory.h"

/* In the state directory, since a reload changes it under workers that run on. */
#define TOTAL_SIZE_FILE ".total-size"
/* The most that a reader takes. */
#define JIT_LIST_MAX (UINT64_C(1) << 30)
#define DEBUG_FILE_MAX (UINT64_C(32) << 20)

static uint64_t read_total_size(const char *state_dir, int length)
{
	char text[32];

	if (io__read_line(text, sizeof(text), "%.*s/" TOTAL_SIZE_FILE, length, state_dir))
		return 0;
	return strtoull(text, NULL, 10);
}

/* It is written in place and at one length, so that a full disk takes it too. */
int room__set_total_size(const char *state_dir, uint64_t total_size)
{
	char path[PATH_MAX], text[32];
	autoclose int fd = -1;

	if (read_total_size(state_dir, PATH_MAX) == total_size)
		return 0;
	snprintf(path, sizeof(path), "%s/" TOTAL_SIZE_FILE, state_dir);
	fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0640);
	if (fd < 0)
		return -errno;
	return io__pwrite(fd, text, snprintf(text, sizeof(text), "%020" PRIu64 "\n", total_size),
			  0);
}

static uint64_t total_size_beside(const char *debug_dir)
{
	int length = (int)(basename(debug_dir) - debug_dir);

	return length ? read_total_size(debug_dir, length) : 0;
}

static uint64_t follow_total_size(struct room *room)
{
	uint64_t total = total_size_beside(room->debug_dir);

	if (atomic_exchange(&room->total_size, total) != total)
		room->credit = 0;
	return total;
}

/* The others can go with the files that need them. */
static uint64_t measure_those_in_use(const struct room *room)
{
	autoinventory struct inventory inventory = { 0 };
	uint64_t size = 0;

	inventory__take(&inventory, room->debug_dir);
	for_each_entry(entry, &inventory)
		size += entry->in_use ? inventory__measure(&inventory, entry) : 0;
	return size;
}

int room__claim(struct room *room, uint64_t size, uint64_t growth)
{
	uint64_t total = follow_total_size(room), most = total - total / 10, used, credit;
	struct statvfs disk;

	if (!statvfs(room->debug_dir, &disk) && disk.f_blocks) {
		uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;

		if (available < size || available - size < room->free_floor)
			return -ENOSPC;
	}
	if (!total)
		return 0;
	credit = atomic_exchange(&room->credit, 0);
	if (growth <= credit) {
		room->credit = credit - growth;
		return 0;
	}
	used = measure_those_in_use(room) + growth;
	room->credit = used < most ? MIN(most - used, total / 100) : 0;
	return used > most ? -EDQUOT : 0;
}

/* Source lines are not worth many recordings. */
uint64_t room__debug_file_max(struct room *room)
{
	uint64_t total = follow_total_size(room);

	return total ? MIN(total / 100, DEBUG_FILE_MAX) : DEBUG_FILE_MAX;
}

uint64_t room__for_histories(const char *debug_dir)
{
	return (total_size_beside(debug_dir) ?: UINT64_MAX) / 10;
}

/* A list can grow without end, and must not push all history out. */
uint64_t room__jit_list_max(struct room *room)
{
	uint64_t total = follow_total_size(room);

	return total ? MIN(total / 4, JIT_LIST_MAX) : JIT_LIST_MAX;
}
