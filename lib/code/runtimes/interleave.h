/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a runtime's frames in their places among the native ones. */
#pragma once

#include "code/runtimes/sampled.h"
#include "code/unwind/unwind.h"

/* Adds a frame, or marks the stack as too deep. */
static inline void unwound_stack__add(struct unwound_stack *stack, struct unwind_frame frame)
{
	/* A reader takes the first address as it is. */
	bool is_first = !stack->depth;

	if (stack->depth == UNWIND_MAX_FRAMES)
		stack->cut = CUT_TOO_DEEP;
	else
		stack->frames[stack->depth++] =
			(struct unwind_frame){ is_first ? unwind_frame__address(&frame) : frame.pc,
					       frame.sp, frame.fp,
					       .exact = frame.exact || is_first };
}

/* Steps through a frame of generated code that the interpreter has called. */
enum unwind_step interpreter_code__step(const struct interpreter_code *code,
					const struct stack_copy *stack,
					const struct unwind_frame *frame,
					struct unwind_frame *caller);

/* Whether a native stack is one that should have some of the interpreter's functions. */
bool interpreter_code__runs_in(const struct interpreter_code *code,
			       const struct unwound_stack *native);

/* Whether a thread's native stack bears out that it runs these frames. */
bool sampled_stack__fits(const struct sampled_stack *sampled, const struct unwound_stack *native,
			 const struct unwind_sample *saved);

/*
 * addresses has the made-up one of each sampled frame. Up to the outermost of them, the
 * interpreter's own native frames are left out, so that time in it goes to the function that it
 * ran.
 */
void interleave(const struct unwound_stack *native, const struct sampled_stack *sampled,
		const uint64_t *addresses, struct unwound_stack *out);

/* The frames of a sampled stack that are shown. Each has more addresses for its inlined calls. */
struct placed_frames {
	size_t nr;
	bool is_cut;
	struct {
		uint16_t sampled, native; /* its depth in those stacks */
		uint16_t end;		  /* of its addresses */
	} frames[SAMPLED_MAX_FRAMES];
	uint64_t addresses[UNWIND_MAX_FRAMES];
};

/* For frames that are native ones too, as V8's are: finds those that the unwinder has as well. */
void overlay__match(const struct sampled_stack *sampled, const struct unwound_stack *native,
		    struct placed_frames *placed);
/* Each takes the place of its native frame. The runtime's stubs next to it are left out. */
void overlay(const struct unwound_stack *native, const struct placed_frames *placed,
	     struct unwound_stack *out);
