/* SPDX-License-Identifier: GPL-2.0-only */
/* How much more a writer may put into .debug. */
#pragma once

#include <stdint.h>

/* Any thread may use it. */
struct room {
	const char *debug_dir;
	uint64_t free_floor;
	_Atomic uint64_t total_size; /* as it stood at the last claim; 0 for no limit */
	_Atomic uint64_t credit;     /* what may be claimed before .debug is measured again */
};

/* Tells the writers in a state directory of its total-size. Returns 0 or a negative errno. */
int room__set_total_size(const char *state_dir, uint64_t total_size);

/*
 * Asks to write size bytes, by which .debug will grow by growth. Gives 0, -ENOSPC if they would
 * pass the floor, or -EDQUOT if the binaries in use would leave the total too little for samples.
 */
int room__claim(struct room *room, uint64_t size, uint64_t growth);
/* The largest debug file that is saved whole. */
uint64_t room__debug_file_max(struct room *room);
/* The most that may stay in .debug only to name summaries. */
uint64_t room__for_histories(const char *debug_dir);
/* The largest that one JIT list may be. */
uint64_t room__jit_list_max(struct room *room);
