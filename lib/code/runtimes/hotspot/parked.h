/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A virtual thread that goes on gets only its innermost frames back. The outermost of these returns
 * to a barrier, and the rest stay parked in chunks on the heap. In a copy of those, a frame's sp
 * and fp are its offsets from PARKED_START, where no thread has its stack.
 */
#pragma once

#include "code/runtimes/hotspot/jvm.h"
#include "code/runtimes/runtime.h"

#define PARKED_START 4096

/* The chunk that holds a frame. */
struct parked_chunk {
	struct stack_copy copy;
	uint64_t end; /* which the copy may not reach */
};

/* Finds the barrier and the layout, as far as the JVM has them. True if frames can be copied. */
bool parked__learn(struct jvm *jvm);
/* The step's copy of the parked frames. Those of a blocked thread are read when asked for anew. */
struct stack_copy parked__copy(struct jvm *jvm, const struct runtime_step *step, bool anew);
bool parked__find_chunk(const struct stack_copy *parked, uint64_t sp, struct parked_chunk *chunk);

enum parked_next {
	NEXT_UNKNOWN,
	NEXT_PARKED,
	NEXT_CARRIER, /* the caller of enterSpecial */
};

/* The frame after a chunk that ends here, or with 0, after the barrier. fp is as it was saved. */
enum parked_next parked__next(const struct stack_copy *parked, const struct runtime_step *step,
			      uint64_t end, struct unwind_frame *caller);
