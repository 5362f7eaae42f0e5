/* SPDX-License-Identifier: GPL-2.0-only */
/* Why a stack does not reach its thread's entry point, and how a file says so. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Files hold these numbers, so new ones go at the end. */
enum stack_cut {
	STACK_WHOLE,
	CUT_COPY_FULL,	    /* the stack is deeper than the bytes that were asked for */
	CUT_COPY_SHORT,	    /* the kernel's copy stopped at a page that was not in memory */
	CUT_OTHER_STACK,    /* a signal handler ran on a stack of its own */
	CUT_NO_RULES,	    /* code with neither rules nor a frame pointer */
	CUT_BAD_RULES,	    /* a rule could not be followed, or led to no code */
	CUT_NO_TABLE,	    /* a binary could not be read */
	CUT_NO_MAP,	    /* the sampled address is in no known map, as during an exec */
	CUT_TOO_DEEP,	    /* more than UNWIND_MAX_FRAMES, or than the largest copy */
	CUT_FOREIGN_ABI,    /* a 32-bit process, or an architecture that we do not unwind */
	CUT_TABLE_LATE,	    /* the sample could wait no longer for a table */
	CUT_BEHIND,	    /* the recorder could not keep up */
	CUT_MAX_STACK,	    /* -g: the kernel stopped at kernel.perf_event_max_stack */
	CUT_FRAME_POINTERS, /* -g: the chain ends in code that keeps no frame pointer */
	CUT_BRANCH_STACK,   /* lbr: the processor had forgotten the outer calls */
	CUT_SHORT_WAIT,	    /* --off-cpu: no wait at this place lasted until its stack was read */
	CUT_UNREAD,	    /* --off-cpu: the process's memory could not be read */
	CUT_NO_REGISTERS,   /* --off-cpu: a frame needs a register that /proc does not show */
	CUT_PRECISE,	    /* the registers are of an earlier moment than the copy */
	CUT_UNREAD_FRAME,   /* an interpreter's frame could not be read */
	CUT_GENERATED,	    /* generated code that no runtime explains keeps no frame pointer */
	CUT_STUB,	    /* a runtime's own code was between two frames */
	CUT_SWITCHED,	    /* Go had left the goroutine's stack, with no link to it */
	CUT_PARKED,	  /* a virtual thread's outer frames were on the heap, and were not read */
	CUT_OUTER_NATIVE, /* an interpreter's frames are whole, but not the native ones outside */
	CUT_CGO,	  /* C that Go has called has reused the frame pointer */
	NR_STACK_CUTS
};

/* Why a stack is cut, or an address has no name. */
struct cause_text {
	const char *key;   /* for JSON and labels, such as "copy-full" */
	const char *cause; /* these two are clauses, with no capital and no full stop */
	const char *cure;
};

const struct cause_text *stack_cut__text(enum stack_cut cut);

/*
 * A chain that was cut ends in one more user address, which gives the cause, where no
 * machine has memory. It lies in a map named CUT_MARK_NAME, whose one symbol has that name too.
 */
#define CUT_MARK_NAME "[truncated]"
#define CUT_MARK_START UINT64_C(0x01ff000000000000)
#define CUT_MARK_SIZE 4096
/* So that a reader which looks a return address up a few bytes earlier stays in the symbol. */
#define CUT_MARK_STEP 16

static inline uint64_t stack_cut__mark(enum stack_cut cut)
{
	return CUT_MARK_START + (uint64_t)cut * CUT_MARK_STEP;
}

/* STACK_WHOLE for an address that is no mark. A cause that is unknown here is CUT_BAD_RULES. */
static inline enum stack_cut stack_cut__of_mark(uint64_t address)
{
	uint64_t cut = (address - CUT_MARK_START) / CUT_MARK_STEP;

	if (address - CUT_MARK_START >= CUT_MARK_SIZE)
		return STACK_WHOLE;
	return cut < NR_STACK_CUTS ? (enum stack_cut)cut : CUT_BAD_RULES;
}

/*
 * Whether the recorder unwound this event's stacks, so that one with no mark is whole. The stored
 * attr then keeps the size of the copy, though it has no registers and no sample holds a copy.
 */
static inline bool attr__was_unwound(const struct perf_event_attr *attr)
{
	return attr->sample_stack_user && !attr->sample_regs_user &&
	       !(attr->sample_type & PERF_SAMPLE_STACK_USER);
}
