/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * --memory: takes the samples of the kernel's tracepoints, in order and unwound, and writes those
 * of memory-allocated and memory-held to the stream. An int is 0 or -ENOMEM.
 */
#pragma once

#include "record/memory/holdings.h"

#define NR_MOVERS 256

/* A task that is moving pages. Another that takes its place here makes those count as freed. */
struct mover {
	pid_t task;
	bool is_migrating, is_collapsing, has_bequeathed;
	/* The last huge page that it took: its order, and its sampled pages that have yet to
	 * inherit. */
	unsigned int order;
	uint64_t heir, heirs_end;
};

struct ledger {
	struct stream *stream;
	const struct options *options;
	pid_t command;
	struct stream_event *allocated, *held;
	uint64_t grain; /* the bytes that a sampled page stands for */
	bool is_paused; /* frees are followed, but nothing is written */
	bool has_host_pids;
	bool knows_outsiders; /* the task table has more than the target */

	struct holdings holdings;
	uint64_t nr_held;    /* sampled pages */
	uint64_t nr_leaving; /* of those */
	uint64_t nr_moved;   /* the same */
	uint64_t due;	     /* when the changes are written, by the records' clock; 0 for none */
	uint64_t losses_seen;
	bool is_in_doubt;   /* frees were lost, and the kernel's figure has yet to say whose */
	bool has_forgotten; /* all pages, at some time */
	/* At the last two comparisons: the bytes that were not explained, and the allocations lost.
	 */
	struct comparison {
		int64_t unexplained;
		uint64_t lost;
	} compared[2];
	struct mover movers[NR_MOVERS];
	double fraction; /* of a moved page that has been freed */
	/* What was held when the kernel's own figure was last read, and that figure. */
	uint64_t explained, figure;

	uint64_t kills;
	bool keeps_victims; /* until the caller has sealed a file, and clears this */
	pid_t victim;	    /* the last */
	char victim_comm[COMM_SIZE];
	struct buf record;
};

/* NULL without memory. */
struct ledger *ledger__new(struct stream *stream, const struct options *options, pid_t command);
void ledger__free(struct ledger *ledger);

/* In place of stream__write_sample(), after the sample's maps have been identified. */
int ledger__allocate(struct ledger *ledger, const struct stream_sample *sample);
/* In place of stream__take(), for any record of the lanes of memory-held. */
int ledger__take(struct ledger *ledger, const struct ring_record *record);
/* Lets go of what processes held when they ended, if that was long enough before now. */
void ledger__release_ended(struct ledger *ledger, uint64_t now);
/* With the kernel's figure of this moment. It settles a doubt. */
void ledger__compare(struct ledger *ledger, uint64_t figure);
/* Settles a doubt without that figure, by beginning again from nothing. */
void ledger__give_up_doubt(struct ledger *ledger);

enum ledger_part {
	LEDGER_CHANGES,
	LEDGER_OPENING, /* all stacks, so that a file needs none before it */
	LEDGER_CLOSING, /* all stacks, with the periods that perf adds up */
};

static inline bool ledger__has_changes(const struct ledger *ledger)
{
	return ledger && ledger->due && !ledger->is_paused;
}

/* These two take NULL as a session without --memory. */
int ledger__write(struct ledger *ledger, enum ledger_part part);

/* No record from before this time is to come. */
static inline int ledger__advance(struct ledger *ledger, uint64_t time)
{
	if (!ledger__has_changes(ledger) || time < ledger->due || ledger->stream->dropping)
		return 0;
	stream__advance(ledger->stream, ledger->due);
	return ledger__write(ledger, LEDGER_CHANGES);
}
