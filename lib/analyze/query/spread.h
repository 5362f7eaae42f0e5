/* SPDX-License-Identifier: GPL-2.0-only */
/* The time to which a record's counts belong, where that is not the record's own. */
#pragma once

#include <stddef.h>

#include "analyze/query/when.h"

/* In place of a tid, for the record of a loss. */
#define SPREAD_OF_LOSS INT32_MIN

struct hole {
	struct range when; /* never empty, and over by the record's time */
	double share;
};

/* For a loss, or for a sample that carries the counts of lost ones. */
struct spread {
	/* These tell the record. */
	uint64_t time;
	int event;
	int32_t tid;

	uint64_t wall; /* of the record, which keeps the share that the holes leave */
	struct hole *holes;
	size_t nr_holes;
};

/* Those of one file. */
struct spreads {
	struct spread *items;
	size_t count;
};

void spreads__sort(struct spreads *spreads);
/* They must be sorted. NULL if the record has none. */
const struct spread *spreads__find(const struct spreads *spreads, uint64_t time, int event,
				   int32_t tid);
void spreads__release(struct spreads *spreads);

/* From the start of its first hole up to and including its record. */
struct range spread__extent(const struct spread *spread);
/* The part of a count that falls in a range. Adjacent ranges add up exactly. */
uint64_t spread__part(const struct spread *spread, uint64_t count, const struct range *range);
bool spread__touches(const struct spread *spread, const struct range *range);
