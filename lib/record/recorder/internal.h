/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of a worker, which its parts share. */
#pragma once

#include "record/recorder/pipeline.h"
#include "record/recorder/saver.h"
#include "record/recorder/worker.h"

/* A request that is answered once a file has been sealed. */
struct pending_reply {
	json_int_t id;
	uint64_t file;
};

struct pressure {
	uint64_t stalled[MAX_TRIGGERS]; /* for each trigger, its total at the last check */
	uint64_t checked;
	uint64_t quiet_until;
	uint64_t kills_seen, kills_quiet_until;
};

enum worker_state {
	WORKER_RECORDING,
	WORKER_PAUSED,
	/* The rest are reasons to end. */
	WORKER_STOPPED,
	WORKER_TIME_UP,
	WORKER_TARGET_EXITED,
	WORKER_FAILED,
};

struct worker {
	const struct worker_config *config;
	const struct options *options;
	struct plan *plan;
	struct stream *stream;
	struct capture *capture;
	struct spool *spool;
	struct saver *saver;
	struct ledger *ledger; /* NULL without --memory */
	struct output output;
	struct pipeline pipeline; /* joins those above */
	struct pressure pressure;

	enum worker_state state; /* only worker__enter() changes it */
	int live_mark;		 /* see coverage__mark_live() */
	bool is_live;		 /* the mark says so */
	bool stalled;		 /* as last announced */
	uint64_t next_rotation;	 /* these two are UINT64_MAX for never */
	uint64_t snapshot_end;
	uint64_t seal_due; /* the first rotation time that had work and is unmet; or 0 */

	bool recovery_reported;
	uint64_t began, ended; /* its sampling, by the wall clock */

	uint64_t files_expected; /* in the directory, if none has been deleted */
	struct pending_reply *waiters;
	size_t nr_waiters;
};

static inline bool worker__is_ending(const struct worker *worker)
{
	return worker->state >= WORKER_STOPPED;
}

/* The first reason to end holds, but for an order to stop, which overrules any. */
static inline void worker__enter(struct worker *worker, enum worker_state state)
{
	if (!worker__is_ending(worker) || state == WORKER_STOPPED)
		worker->state = state;
}

/* It has records that only a rotation would seal. */
static inline bool worker__has_unsealed(const struct worker *worker)
{
	return !worker->options->overwrite && !output__is_empty(&worker->output);
}

/* report.c */
json_t *worker__status(const struct worker *worker);
/* Adds the status to a message, sends it and frees it. */
void worker__send(const struct worker *worker, json_t *message);
void worker__notice(const struct worker *worker, const char *fmt, ...) printf_like(2, 3);
/* Says that sampling has begun, and how long an earlier worker's had been over. */
void worker__announce(struct worker *worker);
/* Passes on what the spool has done. Returns an error if it can do no more. */
int worker__relay_news(struct worker *worker, struct error *err);
/* Tells the supervisor what .debug has gained, for the sake of total-size. */
void worker__relay_growth(const struct worker *worker);
/* Sends the counts of cgroups if many wait for a message. */
void worker__relay_counts(const struct worker *worker);

/* counts.c */
/* Has the stream keep them, if they are wanted. Returns 0 or -ENOMEM. */
int worker__start_counts(struct worker *worker);
/* Adds "counted" to a message, and sends ahead what does not fit. The status must be made first. */
void worker__add_counts(const struct worker *worker, json_t *message);

/* pressure.c */
int worker__start_triggers(struct worker *worker, uint64_t now, struct error *err);
/* Acts on a trigger whose threshold the last second has passed, outside a cool-down. */
int worker__check_triggers(struct worker *worker, uint64_t now, struct error *err);

/* Tells of a kill for want of memory, and with --trigger oom keeps what came before it. */
int worker__check_kills(struct worker *worker, uint64_t now, struct error *err);

/* requests.c; an error from these ends the session. */
int worker__serve(struct worker *worker, struct error *err);
void worker__set_sampling(struct worker *worker, bool on);
/* Tells readers whether the open file stands for the time up to now. */
void worker__mark_live(struct worker *worker);
/* Rotates, or ends a snapshot. */
int worker__seal(struct worker *worker, struct error *err);
int worker__begin_snapshot(struct worker *worker, uint64_t after, struct error *err);

static inline int worker__output_result(int result, struct error *err)
{
	return result ? error__errno(err, -result, "cannot queue records for writing") : 0;
}
