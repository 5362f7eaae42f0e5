/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Records one session. The supervisor runs it in a process of its own, `record` in its own.
 *
 * Requests are {"id": N, "verb": VERB}, where VERB is status, rotate, stop, pause, resume or
 * snapshot, which also takes "after_ns". Each gets one reply, {"id": N, "status": STATUS}, with
 * "file" (a path) if it sealed one and "error" if it failed. stop is answered by "ended".
 *
 * Events are {"event": EVENT, "status": STATUS}:
 *   started   sampling has begun, or will at the command's exec
 *   sealed    with "file"
 *   saved     with "bytes": what saved binaries have gained, once that matters to total-size
 *   counted   only for the sake of what follows, and perhaps with no status
 *   notice    with "text": a later fallback, trouble with the disk, a recovered file
 *   ended     always the last; with "error" if it failed, else "reason" (stopped, duration or
 *             target-exited). If it never started there is no status.
 *
 * STATUS is the session as `status --json` shows it, counted from this worker's start.
 *
 * With name_events, a message also has what cgroups have counted that no other message has:
 *   "counted": {"events": {NAME: COLUMN}, "has_time": BOOL, "unit": the session's label or "",
 *               "cgroups": [{"path": PATH if known, "cpu_ns": N, "counts": [N for each column]}]}
 * A pod's cgroup also has "namespace" and "workload", if they are known.
 */
#pragma once

#include "base/json.h"
#include "record/spec/options.h"
#include "record/stream/cgroup_counts.h"

struct worker_config {
	const char *name;
	const struct options *options;
	const char *directory; /* for the files; NULL to stream pipe format to stdout */
	const char *debug_dir; /* for saved binaries; NULL to save none */
	pid_t command;	       /* a process that is held before its exec, or 0 */
	uint64_t duration;     /* what is left of --duration; 0 for no end */
	uint64_t sync_interval;
	uint64_t free_floor;
	bool summarized; /* see struct retention */
	/* For a session that goes on: until when it is known to have sampled, by the wall clock. */
	uint64_t sampled_until;
	bool paused;
	name_events *name_events; /* NULL to keep no counts of cgroups */

	/* A channel that requests arrive on, or -1. The worker stops when it closes. */
	int requests;
	/* Takes every reply and event. It must not block for long. */
	void (*send)(void *context, const json_t *message);
	void *context;
};

#define WORKER_DEFAULT_SYNC_SECONDS 5

/*
 * Returns 0 or a negative errno, after "ended". SIGTERM and SIGINT stop the session and SIGUSR2
 * rotates it or takes a snapshot; the worker blocks these and reads them itself.
 */
int worker__run(const struct worker_config *config);
