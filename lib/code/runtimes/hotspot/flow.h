/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a blob's machine code from one instruction onwards, down every branch. */
#pragma once

#include "code/runtimes/hotspot/blobs.h"
#include "code/unwind/instruction.h"

#define FLOW_REACH 8192 /* bytes either side of the start */
#define MAX_PENDING_PATHS 64

/* What has happened to the stack on the way to an instruction. */
struct flow_path {
	uint64_t pc;
	int64_t released; /* sp has risen by this much */
	int64_t fp_slot;  /* from the first sp, if loads_fp */
	int64_t sp_slot; /* from the first sp, if loads_sp. The others then count from what it holds
			  */
	bool loads_fp, saves_fp, loads_sp, sp_lost;
};

struct flow {
	struct jvm *jvm;
	struct code_range range;
	uint64_t origin;
	size_t budget;
	bool incomplete; /* some path could not be followed */

	/* The instruction at hand. The caller keeps all of path up to date but its pc. */
	struct flow_path path;
	struct instruction instruction;
	uint8_t bytes[16];
	bool ended;

	struct flow_path pending[MAX_PENDING_PATHS];
	size_t nr_pending;
	uint8_t seen[2 * FLOW_REACH / 8];
};

void flow__begin(struct flow *flow, struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
		 size_t budget);
/* Goes to an instruction not yet seen, the one that follows first. False when there is none. */
bool flow__next(struct flow *flow);

/* Nothing that comes after the instruction at hand is of interest. */
static inline void flow__end_path(struct flow *flow)
{
	flow->ended = true;
}
