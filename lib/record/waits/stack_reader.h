/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the stacks of threads that are off their CPUs, which hold still without being stopped. That
 * can wait for a page or a lock of theirs, so a chore does it, one round at a time.
 */
#pragma once

#include "base/chores.h"
#include "record/stream/stream.h"
#include "record/waits/waits.h"

/* It starts zeroed, but for the first two. */
struct stack_reader {
	struct stream *stream;
	const struct cpus *cpus; /* a wait counts if it began on one of these; NULL for any */

	struct wait_stack *copies; /* the stacks that are yet to be unwound, by id */
	uint64_t nr_read;
	uint64_t nr_refused;
	struct stack_round *round;
	/*
	 * To collect them, with the waits, takes in a round that has ended. For each copy that
	 * makes a sample of no period, so that it is unwound while the thread is still there.
	 */
	struct chores *chores;
};

static inline bool stack_reader__covers(const struct stack_reader *reader, uint32_t cpu)
{
	return !reader->cpus || cpus__has(reader->cpus, (int)cpu);
}

/* Returns 0 or a negative errno. */
int stack_reader__start(struct stack_reader *reader);
void stack_reader__stop(struct stack_reader *reader);
/* Loads what the first round would have to. That takes a while. */
void stack_reader__prepare(struct stack_reader *reader);

/* Begins a round with the unread, the longest waiting first, unless one is under way. */
void stack_reader__ask(struct stack_reader *reader, struct waits *waits, uint64_t time);
