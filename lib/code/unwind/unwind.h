/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns a thread's user registers and a copy of its stack into its callers. It does no I/O and
 * allocates nothing, trusts neither the stack nor the tables, and runs on any host.
 */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <string.h>

#include "code/unwind/cut.h"

#define UNWIND_MAX_FRAMES 1024

struct unwind_arch;
struct unwind_table;

/* By a name that `uname -m` gives, or Debian's. NULL unless it is x86-64 or arm64. */
const struct unwind_arch *unwind_arch__named(const char *name);
const struct unwind_arch *unwind_arch__native(void);
/* The sample_regs_user to ask the kernel for. */
uint64_t unwind_arch__perf_registers(const struct unwind_arch *arch);

/* What the kernel saved. Only the registers' values and the chain need no alignment. */
struct unwind_sample {
	const struct unwind_arch *arch;
	uint64_t register_mask; /* by perf's numbers */
	const void *registers;	/* a 64-bit word for each bit of the mask */
	const uint8_t *stack;	/* from the stack pointer up */
	size_t stack_size;	/* what the kernel filled */
	bool stack_is_full;	/* it filled all that there was room for */
	const void *chain;	/* its frame-pointer chain after PERF_CONTEXT_USER; may be empty */
	size_t chain_length;
};

/* By perf's number. False if the sample lacks it. */
bool unwind_sample__register(const struct unwind_sample *sample, unsigned int number,
			     uint64_t *value);

struct unwind_frame {
	uint64_t pc; /* a return address, unless exact */
	uint64_t sp; /* while it runs; its locals lie from here to its caller's sp. 0 if unknown */
	uint64_t fp; /* rbp or x29, whatever the function uses it for; 0 if unknown */
	bool exact;  /* pc is an instruction that was about to run */
	bool is_generated;
	bool has_rules, lacks_rules; /* in its binary, as all does that a C compiler has made */
};

/* The address by which to look a frame up: a call can be the last instruction of a function. */
static inline uint64_t unwind_frame__address(const struct unwind_frame *frame)
{
	return frame->pc - !frame->exact;
}

/* The copy, with the addresses that it had. */
struct stack_copy {
	uint64_t start;
	const uint8_t *data;
	size_t size;
};

static inline bool stack_copy__read(const struct stack_copy *copy, uint64_t address,
				    uint64_t *value)
{
	uint64_t offset = address - copy->start;

	if (copy->size < sizeof(*value) || offset > copy->size - sizeof(*value))
		return false;
	memcpy(value, copy->data + offset, sizeof(*value));
	*value = le64toh(*value);
	return true;
}

enum unwind_code {
	CODE_UNMAPPED,
	CODE_TABLE,	 /* a binary whose table is at hand */
	CODE_GENERATED,	 /* there is no binary, as for a JIT's code */
	CODE_UNREADABLE, /* the walk ends with CUT_NO_TABLE */
	CODE_PENDING,	 /* the walk ends with CUT_TABLE_LATE, and may be tried again */
};

/* Whether a path names memory. If that is no ELF file, or cannot be read, it is CODE_GENERATED. */
bool unwind__is_shared_memory(const char *path);

struct unwind_mapping {
	uint64_t start, end;
	uint64_t offset; /* of start, in the file */
	const struct unwind_table *table;
};

enum unwind_step {
	STEP_NOT_MINE, /* so the frame pointer is followed */
	STEP_TAKEN,    /* caller is filled in: pc and sp, and fp unless it is unknown */
	STEP_PAST_COPY,
	STEP_PARKED, /* the callers are on the runtime's heap */
	STEP_FAILED,
};

/* The sampled process, as it was at the moment of the sample. */
struct unwind_process {
	/* Fills in the executable mapping that holds an address, unless there is none. */
	enum unwind_code (*find)(void *context, uint64_t address, struct unwind_mapping *mapping);
	/*
	 * May be NULL. It is asked first about each frame in generated code. frames[depth] is that
	 * frame, and link is arm64's x30 where the frame is exact, or else 0.
	 */
	enum unwind_step (*step)(void *context, const struct stack_copy *stack,
				 const struct unwind_frame *frames, size_t depth, uint64_t link,
				 struct unwind_frame *caller);
	void *context;
	/* May be NULL. Gives the stack of the goroutine that has called C with this stack pointer.
	 */
	bool (*goroutine)(void *context, uint64_t sp, struct stack_copy *copy);
};

struct unwound_stack {
	enum stack_cut cut;
	size_t depth;
	struct unwind_frame frames[UNWIND_MAX_FRAMES]; /* the innermost first */
};

/*
 * Every frame but the first lies in an executable mapping, so no other word of the stack comes
 * out. The depth is 0 only if the sample lacks the program counter.
 */
void unwind(const struct unwind_sample *sample, const struct unwind_process *process,
	    struct unwound_stack *stack);
