/* SPDX-License-Identifier: GPL-2.0-only */
/* A pass over the whole state directory: what no single session's writer can see to. */
#pragma once

#include "store/store.h"

struct sweep_session {
	const char *name;
	struct retention retention;
	bool live;    /* a writer holds its directory */
	bool dormant; /* no writer will come by in time to expire its files by age */
};

struct sweep_plan {
	const char *state_dir;
	const char *debug_dir; /* in state_dir */
	uint64_t total_size;   /* 0 for no limit */
	const struct sweep_session *sessions;
	size_t nr_sessions;
};

struct sweep_result {
	uint64_t bytes; /* what is left: the sessions' files, and all under a hidden name */
	uint64_t recovered, left_open;
	uint64_t evicted;     /* files deleted for the total */
	uint64_t next_expiry; /* how long until a dormant session's file is too old, or 0 */
};

/*
 * Seals what was left open in any directory that has no writer, applies the sessions' own limits
 * there, then the total. It deletes only in the directories of the plan's sessions. It goes on
 * past errors, and returns the last.
 */
int sweep__run(const struct sweep_plan *plan, struct sweep_result *result, struct error *err);
