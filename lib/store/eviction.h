/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the files that total-size deletes, counting the binaries that go with them. */
#pragma once

#include "store/names.h"

/* A sealed file that the total may claim. */
struct eviction_candidate {
	const char *session;
	size_t session_index;
	struct stored_file file;
	int64_t sealed; /* by the present clock, and never before an earlier file of the session */
	bool unsent;	/* upload is on, and has yet to send it */
	bool chosen;
};

struct eviction {
	const char *debug_dir;
	uint64_t total_size;
	uint64_t bytes; /* all that counts towards it */
	size_t nr_sessions;
	struct eviction_candidate *candidates;
	size_t nr_candidates;
};

/* Sorts the candidates and sets chosen. Returns 0 or a negative errno. */
int eviction__choose(const struct eviction *eviction);
