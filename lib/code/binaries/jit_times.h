/* SPDX-License-Identifier: GPL-2.0-only */
/* Watches a perf map grow, and writes its journal. */
#pragma once

#include <sys/stat.h>

#include "code/binaries/jit_journal.h"
#include "code/binaries/key.h"
#include "code/binaries/room.h"

/* It starts zeroed but for clock_offset. */
struct jit_times {
	uint64_t clock_offset; /* see clock__namespace_offset() */
	struct jit_entry last; /* the latest look, which is noted only once the list changes */
	uint64_t modified;
	struct jit_entry intact; /* the last look before the first change that is unwritten */
	struct buf unwritten;
};

/* Takes a look at the list, which is open as fd; -1 if there is none. Gives what fstat() does. */
int jit_times__look(struct jit_times *times, int fd, struct stat *status);
/* Notes the latest look, as there will be no other. */
void jit_times__end(struct jit_times *times);

/* These two need the entry's lock, and give the bytes written. Without room they write nothing. */

uint64_t jit_times__write(struct jit_times *times, const struct binary_key *key, struct room *room);
/* Keeps the first size bytes of the saved list, which another is about to replace. */
uint64_t jit_times__retire(struct jit_times *times, const struct binary_key *key, struct room *room,
			   int saved, uint64_t size);
