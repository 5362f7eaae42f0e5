/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a thread waits: what the kernel said as it left its CPU, and the stack that was read. */
#pragma once

#include "base/buf.h"
#include "base/hash.h"
#include "code/unwind/cut.h"
#include "perfdata/off_cpu.h"

#define WAIT_MAX_KERNEL_FRAMES 127

/* A wait's surroundings. The pointers are borrowed. */
struct wait_place {
	uint64_t cgroup;
	uint32_t cpu;
	uint32_t abi;	     /* of the registers; PERF_SAMPLE_REGS_ABI_NONE if there are none */
	uint64_t pc, sp, fp; /* in user space, or 0 */
	/* Those of the event's mask; none if only /proc was asked, which gives just pc and sp. */
	const uint64_t *registers;
	size_t nr_registers;
	const uint64_t *kernel; /* the frames, the innermost first */
	size_t nr_kernel;
};

/* A place with words of its own. It starts zeroed, and its owner frees the words. */
struct kept_place {
	struct wait_place place;
	uint64_t *words;
	size_t room;
};

int kept_place__set(struct kept_place *kept, const struct wait_place *place);

/* Its user frames come from the first of these that it has: a chain, a copy, or pc alone. */
struct wait_stack {
	UT_hash_handle hh; /* while it has a copy */
	struct wait_stack **table;
	uint64_t id;
	pid_t tid;
	enum off_cpu_state state;
	struct kept_place at;

	uint64_t *chain; /* as a file has it, from PERF_CONTEXT_USER on */
	size_t chain_length;
	uint8_t *copy;
	size_t copy_size;
	enum stack_cut cut; /* why it has neither */

	uint64_t read_at; /* it is right only if the thread stayed off its CPU until then */
	bool provisional; /* reading it again may give more */
};

/* NULL without memory. */
struct wait_stack *wait_stack__new(pid_t tid, bool runnable, const struct wait_place *place,
				   enum stack_cut cut);
void wait_stack__free(struct wait_stack *stack);

/* Takes over a copy. Until that has been unwound, the table has the stack under the id. */
void wait_stack__set_copy(struct wait_stack *stack, uint8_t *copy, size_t size,
			  struct wait_stack **table, uint64_t id);
/* Puts a chain in the place of the copy. Returns 0 or -ENOMEM. */
int wait_stack__set_chain(struct wait_stack *stack, const uint64_t *chain, size_t length);
