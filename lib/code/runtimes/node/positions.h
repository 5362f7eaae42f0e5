/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the place of each position in a function's code: a line, and the inlined call it is in. */
#pragma once

#include "code/runtimes/node/script.h"

#define MAX_ARRAY (64 << 10)
#define MAX_RANGES 4096
#define MAX_CALLS 1024

/* As much of a byte array as there is room for. */
struct bytes {
	size_t at, size;
	uint8_t data[MAX_ARRAY];
};

struct node_reading {
	struct node_heap heap;
	struct node_function function;
	struct bytes table, bytecode;
	size_t nr_ranges, nr_calls;
	struct line_range ranges[MAX_RANGES];
	struct inlined_site calls[MAX_CALLS];
	uint64_t functions[MAX_CALLS + 1]; /* the outermost, and then that of each call */
	struct line_range by_bytecode[MAX_RANGES];
};

/* False unless it has read the whole. */
bool bytes__load(struct bytes *bytes, uint64_t array, size_t data);

/* Of one of V8's source positions. */
uint32_t node_reading__place(struct node_reading *reading, uint64_t position);
/* These two fill in the ranges, once the function and its calls are read. code may be 0. */
void node_reading__map_bytecode(struct node_reading *reading, uint64_t bytecode,
				uint64_t baseline_code);
void node_reading__map_optimized(struct node_reading *reading, uint64_t code);
