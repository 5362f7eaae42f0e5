/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the user registers and stack that a sample saved into a call chain. */
#pragma once

#include "perfdata/sample.h"
#include "symbols/symbols.h"

struct unwind_map {
	struct binary *binary;
	uint64_t start;
	uint64_t offset;
};

/* Finds the map of the sampled process that holds an address. */
typedef bool unwind_map_fn(void *context, uint64_t address, struct unwind_map *map);

/*
 * Writes the user frames, innermost first, and returns how many: none if the sample has no user
 * registers, or if arch (the recording's, as `uname -m` has it) is not x86-64 or arm64. The first
 * is the interrupted instruction. Each other lies within its call, one byte before the return
 * address, so that all can be looked up as they are.
 */
size_t unwind__sample(const char *arch, const struct sample *sample, unwind_map_fn *find_map,
		      void *context, uint64_t *frames, size_t max_frames);
