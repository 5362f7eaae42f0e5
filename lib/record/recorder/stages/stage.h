/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stage works on the samples whose stacks the recorder unwinds, after the stream has brought
 * the task table up to their time and before it writes them. Other samples skip all stages.
 * Each stage is one file, and one row of the table in stages.c. All calls are the drain thread's.
 */
#pragma once

#include "base/json.h"
#include "record/capture/capture.h"
#include "record/recorder/saver.h"
#include "record/recorder/stages/stack_sample.h"

/* What a session gives its stages. What it points to outlives them. */
struct stage_config {
	const struct options *options;
	struct plan *plan; /* may gain fallbacks */
	struct stream *stream;
	struct saver *saver;
	const char *debug_dir; /* NULL if no binaries are saved */
	uint64_t free_floor;
	void (*notice)(void *context, const char *text);
	void *context;
};

/* One turn through the rings. */
struct pass {
	uint64_t now; /* when it began, by CLOCK_MONOTONIC */
	struct capture *capture;
	uint64_t until; /* it has the records up to this time, by their clock */
	bool ends_file; /* or a snapshot, or the session */
};

/* Samples of a stage's own, which go on as if a ring had given them. The buffer is then emptied. */
struct made_records {
	struct lane *lane;
	struct buf *records;
};

struct staged_sample {
	const struct stream_event *event;
	uint64_t time;
	struct thread *thread;	 /* with its maps as they were; NULL if it has no pid here */
	struct stack_sample raw; /* what the kernel saved */
	bool blocked;		 /* --off-cpu copied its stack, and the thread is still there */

	/* A stage that knows the frames of generated code lends these in prepare(). */
	enum unwind_step (*step)(void *stage, const struct stack_copy *stack,
				 const struct unwind_frame *frames, size_t depth, uint64_t link,
				 struct unwind_frame *caller);
	void *stepper;

	/* What the file gets. The user frames start empty, and ip as the kernel's. */
	struct unwound_stack *stack;
	uint64_t ip;

	bool may_hold; /* false once it has waited too long, or the queue is full */
	bool behind;   /* a ring is about to overflow, so it should cost as little as it can */
};

/* From sample(): it waits with every later record, and comes again from prepare() on. */
#define STAGE_HOLD 1
/* From sample() or divert(): it goes no further. */
#define STAGE_DROP 2

/* All but open() and close() may be NULL. An int is 0 or a negative errno, which ends the session.
 */
struct stage_type {
	const char *status_key;
	/* Comes before any perf event. Leaves *stage NULL if the session has no use for it. */
	int (*open)(void **stage, const struct stage_config *config, struct error *err);
	void (*close)(void *stage);
	/* A BPF program for each event that is unwound, or -1 so far. Only one stage has one. */
	int (*program)(const void *stage);
	/* The task table has the target's tasks, and sampling is about to begin. */
	void (*start)(void *stage, const struct capture *capture);

	/* A pass is due when this is readable, unless it is -1. */
	int (*fd)(const void *stage);
	void (*begin_pass)(void *stage, const struct pass *pass);
	/* Sees each record as it leaves its ring, even while earlier ones are held. */
	void (*peek)(void *stage, const struct ring_record *record);
	/* The same, and the end of a pass, for the one stage that makes samples. */
	int (*divert)(void *stage, const struct ring_record *record, struct made_records *made);
	int (*end_pass)(void *stage, const struct pass *pass, struct made_records *made);

	/* For each sample with a user stack: prepare() up the table, then sample() down it. */
	void (*prepare)(void *stage, struct staged_sample *sample);
	int (*sample)(void *stage, struct staged_sample *sample);
	void (*written)(void *stage, const struct staged_sample *sample);

	/* What has been written is about to go to the disk. */
	void (*flush)(void *stage);
	/* For the session's status; NULL for nothing. */
	json_t *(*status)(const void *stage);
};

static inline bool stage_config__unwinds(const struct stage_config *config)
{
	for (size_t i = 0; i < config->stream->nr_events; i++)
		if (attr__needs_unwinding(&config->stream->events[i].planned->attr))
			return true;
	return false;
}
