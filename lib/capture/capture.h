/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens a plan's events on a target, and drains their rings into a stream in time order. */
#pragma once

#include <poll.h>

#include "stream/stream.h"

/* What records pass through on their way to the stream. It may hold them back, in order. */
struct capture_stage {
	/* behind says that the rings have been filling faster than they are drained. */
	int (*begin_pass)(void *context, bool behind);
	int (*feed)(void *context, struct lane *lane, const struct perf_event_header *record,
		    uint64_t time);
	/* The time of the first record that it holds, or UINT64_MAX. */
	uint64_t (*held_from)(const void *context);
	void *context; /* NULL if there is no stage */
};

struct capture_config {
	const struct options *options;
	struct plan *plan; /* gains the fallbacks that only opening shows */
	struct stream *stream;
	struct capture_stage stage;
	pid_t command;
	bool eager_sideband; /* wake for each of its records */
	/* Tells of a change in the host that the capture has followed. */
	void (*notice)(void *context, const char *text);
	void *context;
};

struct capture;

/* Opens everything and learns of the tasks that exist. Nothing is sampled yet. */
int capture__open(struct capture **capture, const struct capture_config *config, struct error *err);
void capture__close(struct capture *capture);
DEFINE_CLEANUP(struct capture *, capture__close)

void capture__set_sampling(struct capture *capture, bool on);

/* Appends a struct pollfd for each ring; any of them that is ready calls for a drain. */
void capture__add_pollfds(const struct capture *capture, bool sideband, struct buf *pollfds);
/* A descriptor that is readable when it is time to settle at once, or -1. */
int capture__settle_fd(const struct capture *capture);

/* Feeds the stream everything up to now. */
int capture__drain(struct capture *capture, struct error *err);

/*
 * Drains, then follows the host: tasks that ended, CPUs and cgroups that came back, records and
 * samples that were lost. Afterwards the stream's ledgers are up to date.
 */
int capture__settle(struct capture *capture, struct error *err);

/* Puts in the ledgers how long each group that takes turns on a PMU was enabled and counting. */
void capture__read_times(struct capture *capture);

/* What the user should know about the target, such as children that are left out; or "". */
const char *capture__target_notice(const struct capture *capture);

/* Every task of the target has ended. */
bool capture__target_gone(const struct capture *capture);
