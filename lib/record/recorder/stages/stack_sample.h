/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample as the kernel gives it for --call-graph auto, and the same with only a call chain. */
#pragma once

#include "code/unwind/unwind.h"
#include "record/stream/stream.h"

#define RECORD_MAX_WORDS (UINT16_MAX / 8)

/* Pointers lead into the record, whose parts come in this order. */
struct stack_sample {
	const struct perf_event_header *record;
	uint64_t ip;
	pid_t pid, tid;
	const uint64_t *chain;	    /* its length, then the addresses */
	const uint64_t *user_chain; /* at PERF_CONTEXT_USER; or else the same as the next */
	const uint64_t *after_chain;
	const uint64_t *registers; /* their ABI, then their values */
	const uint64_t *stack;	   /* its room, its bytes, then how many are filled */
	const uint64_t *after_stack;
	const uint64_t *end;
	struct unwind_sample saved;
};

/* False if the record is not what the attr promises. */
bool stack_sample__parse(struct stack_sample *sample, const struct perf_event_attr *attr,
			 const struct perf_event_header *record);

/* A kernel thread has no user stack, and nor has one that is far into its exit. */
static inline bool stack_sample__has_user_stack(const struct stack_sample *sample)
{
	return sample->saved.registers && sample->user_chain < sample->after_chain;
}

/*
 * A precise sample has the ip, and on some CPUs all the registers, of the moment of the event. Its
 * chain and its copy of the stack are those of the interrupt, which may have come much later.
 */
static inline bool stack_sample__has_moved_on(const struct stack_sample *sample,
					      const struct perf_event_attr *attr)
{
	return attr->precise_ip && sample->saved.chain_length &&
	       sample->user_chain[1] != sample->ip &&
	       (sample->record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

/* Leaves what lies above the end of the thread's stack out of the copy, if the copy has that. */
void stack_sample__end_copy(struct stack_sample *sample, uint64_t stack_end);
/* The same record without the unfilled room for its stack, and its size. */
size_t stack_sample__trimmed_size(const struct stack_sample *sample);
void stack_sample__trim(const struct stack_sample *sample, struct perf_event_header *out);

/* Writes the frames and their mark as a chain has them, and gives the end. */
uint64_t *unwound_stack__to_chain(const struct unwound_stack *stack, uint64_t *out,
				  const uint64_t *limit);

/* The record without registers or stack, and with this ip, these user frames and their mark. One
 * that has no registers keeps its own. */
void stack_sample__rewrite(const struct stack_sample *sample, const struct unwound_stack *stack,
			   uint64_t ip, uint64_t out[RECORD_MAX_WORDS]);
