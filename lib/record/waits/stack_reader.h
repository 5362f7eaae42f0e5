/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the stacks of threads that are off their CPUs, which hold still without being stopped. */
#pragma once

#include "record/stream/stream.h"
#include "record/waits/waits.h"
#include "system/host/blocked.h"

/* It starts zeroed, but for the first two. */
struct stack_reader {
	const struct stream *stream;
	const struct cpus *cpus; /* a wait counts if it began on one of these; NULL for any */

	struct wait_stack *copies; /* the stacks that are yet to be unwound, by id */
	uint64_t nr_read;
	uint64_t nr_refused;
	struct kernel_functions functions;
	uint64_t functions_used_at;
};

static inline bool stack_reader__covers(const struct stack_reader *reader, uint32_t cpu)
{
	return !reader->cpus || cpus__has(reader->cpus, (int)cpu);
}

/*
 * Reads the unread, the longest waiting first, for about as long as the allowance. For each copy
 * it makes a sample of no period, so that it is unwound while the thread is still there.
 */
void stack_reader__read(struct stack_reader *reader, struct waits *waits, uint64_t time,
			uint64_t allowance);
