/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stage stands between the rings and the stream. It may take records out of the flow, put samples
 * of its own in, and work on the samples whose stacks the recorder unwinds. Each stage is one file,
 * and one row of the table in pipeline.c. All calls are the drain thread's.
 */
#pragma once

#include "base/json.h"
#include "record/capture/capture.h"
#include "record/memory/ledger.h"
#include "record/recorder/held_records.h"
#include "record/recorder/saver.h"
#include "record/recorder/stages/stack_sample.h"

/* What a session's stages share. It outlives them, and so does what it points to. */
struct stage_context {
	const struct options *options;
	struct stream *stream;
	struct saver *saver;
	const char *debug_dir; /* NULL if no binaries are saved */
	uint64_t free_floor, sync_interval;
	struct ledger *ledger;	 /* NULL without --memory */
	struct capture *capture; /* from start() on */

	/* Of the pass through the rings that is under way, or else the last. */
	uint64_t now;	 /* when it began, by CLOCK_MONOTONIC */
	uint64_t until;	 /* it has the records up to this time, by their clock */
	bool ends_file;	 /* or a snapshot, or the session */
	bool is_holding; /* at its end, the stream lacks some of those records */

	uint64_t stacks[NR_STACK_CUTS]; /* how many have been written, by what cut them */
};

struct staged_sample {
	const struct stream_event *event;
	uint64_t time;
	struct thread *thread;	   /* with its maps as they were; NULL if it has no pid here */
	struct stack_sample raw;   /* what the kernel saved */
	bool blocked;		   /* --off-cpu copied its stack, and the thread is still there */
	struct runtimes *runtimes; /* to step through generated code, or NULL */

	/* What the file gets. The user frames start empty, and ip as the kernel's. */
	struct unwound_stack *stack;
	uint64_t ip;

	bool may_hold;	 /* false once it has waited too long, or the queue is full */
	bool behind;	 /* a ring is about to overflow, so it should cost as little as it can */
	bool is_preview; /* from look_ahead(), whose stage holds it in any case */
};

enum {
	STAGE_UNUSED = 1, /* from open(): the session has no use for the stage */
	STAGE_HOLD, /* from sample(): it waits with every later record, and then comes again */
	STAGE_DROP, /* from sample() or record(): it goes no further */
};

/* The first member of each stage's own struct, which starts zeroed but for the first group. */
struct stage {
	const struct stage_type *type;
	const struct stage_context *context;
	struct stage *inner; /* the nearest before it in the table that has sample() */
	struct stage *next;
	int fd; /* -1; or set by the stage, to have a pass when this is readable */
	/* Set by the stage while it holds a sample for an answer that will soon come there. */
	uint64_t awaits_since;
	uint64_t next_pass; /* 0; or set by the stage, to have a pass by then */

	/* Samples that record() or end_pass() leave here go on as if they came from this lane. */
	struct buf *made;
	struct lane lane;
};

/* All but open() and close() may be NULL. A negative errno from any ends the session. */
struct stage_type {
	size_t size; /* of its own struct */
	/* Comes before any perf event. Unless it gives 0, close() is not called. */
	int (*open)(struct stage *stage, struct error *err);
	void (*close)(struct stage *stage);
	/* The task table has the target's tasks, and sampling is about to begin. */
	int (*start)(struct stage *stage);

	void (*begin_pass)(struct stage *stage);
	/* Sees each record as it leaves its ring, even while earlier ones are held. */
	int (*record)(struct stage *stage, const struct ring_record *record);
	/*
	 * Takes each sample with a user stack, once the task table is as it was at that time. The
	 * table's last stage is called first, and each has those before it work by stage__sample().
	 */
	int (*sample)(struct stage *stage, struct staged_sample *sample);
	int (*end_pass)(struct stage *stage);
	/* Comes last in a pass, to fetch at once what all the samples that are held will need. */
	void (*look_ahead)(struct stage *stage, struct held_records *held);

	/* What has been written is about to go to the disk; and with last, to be sealed. */
	void (*flush)(struct stage *stage, bool last);
	void (*add_status)(const struct stage *stage, json_t *status);
};

static inline int stage__sample(struct stage *stage, struct staged_sample *sample)
{
	return stage ? stage->type->sample(stage, sample) : 0;
}

static inline bool stream__needs_unwinding(const struct stream *stream)
{
	for (size_t i = 0; i < stream->nr_events; i++)
		if (attr__needs_unwinding(&stream->events[i].planned->attr))
			return true;
	return false;
}
