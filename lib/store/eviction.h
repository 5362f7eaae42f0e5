/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the files that total-size deletes, counting the binaries that go with them. */
#pragma once

#include "store/sweep.h"

/* A sealed file that the total may claim. */
struct eviction_candidate {
	const struct sweep_session *session;
	struct stored_file file;
	int64_t sealed; /* by the present clock, and never before an earlier file of the session */
	bool unsent;	/* upload is on, and has yet to send it */
	bool chosen;
};

/* Sorts the candidates and sets chosen. bytes is all that counts. Returns 0 or a negative errno. */
int eviction__choose(const struct sweep_plan *plan, uint64_t bytes,
		     struct eviction_candidate *candidates, size_t count);
