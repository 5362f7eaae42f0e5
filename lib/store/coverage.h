/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a recorder tells readers about time that its samples do not: when it was sampling, whether
 * it lost any, and when the wall clock stepped. Times are by the samples' clock.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "perfdata/header.h"

/* A file tells of no more than this many. */
#define MAX_CLOCK_STEPS 256

struct clock_step {
	uint64_t time; /* records up to this one came before it */
	int64_t size;
};

struct coverage {
	uint64_t from, to; /* both 0 if they are unknown */
	bool has_losses;
	size_t nr_steps;
	struct clock_step steps[MAX_CLOCK_STEPS]; /* oldest first */
};

/* Adds words for a header's command line, each with its NUL. */
void coverage__write(const struct coverage *coverage, struct buf *notes);
void coverage__read(struct coverage *coverage, const struct header *header);

/*
 * An idle recorder writes nothing, so it says by a lock on its directory that it has been sampling
 * since some time. 0 ends that, and so does closing the descriptor. It touches no disk.
 */
void coverage__mark_live(int directory, uint64_t since);
bool coverage__is_live(const char *directory, uint64_t *since);
