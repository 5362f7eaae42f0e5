/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the caller of a compiled method or a stub is, at one of its instructions. */
#pragma once

#include "code/runtimes/hotspot/blobs.h"
#include "code/runtimes/runtime.h"

#define FRAME_RECORD_SIZE 16
#define EXTENT_BY_RECORD ((struct frame_extent){ .size = FRAME_RECORD_SIZE, .by_record = true })

struct frame_extent {
	int32_t size;	 /* the caller's sp is this far above sp, or above fp if by_record */
	int32_t fp_slot; /* from sp, if loads_fp */
	int32_t sp_slot; /* if loads_sp, the word there stands for sp in the others */
	bool loads_sp;
	bool loads_fp;	/* or else the register has it still */
	bool by_record; /* that fp is the frame's own, and points at the caller's fp */
	bool pc_in_rdx;
	bool sp_moved; /* the caller's sp is unknown, which only an interpreted one allows */
};

struct frame_extent frame_extent__find(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				       bool exact);
/* False if a word that it needs is not in the copy. */
bool frame_extent__step(const struct frame_extent *extent, const struct jvm *jvm,
			const struct runtime_step *step, struct unwind_frame *caller);
/* Whether the instruction before an address is a call. */
bool jvm__is_after_call(struct jvm *jvm, uint64_t pc);
