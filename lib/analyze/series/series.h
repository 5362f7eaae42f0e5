/* SPDX-License-Identifier: GPL-2.0-only */
/* The rows of a breakdown over time, from a profile that has a step. */
#pragma once

#include "analyze/profile/breakdown.h"

#define MAX_SLOTS 20000
/* Of rows times slots. */
#define MAX_SERIES_CELLS 2000000

/* The shortest round step, such as 5 s, 1 min or 6 h, that cuts a range into so many slots. */
uint64_t series__round_step(struct range range, size_t most_slots);
size_t series__count_slots(struct range range, uint64_t step);

struct series_options {
	const struct breakdown_options *by;
	size_t most_rows;
	bool by_peak;	   /* rank a row by its highest share of any slot, and not of the whole */
	bool joins_builds; /* as in a breakdown */
};

/* Slot i begins at start + i * step. */
struct series {
	const struct profile *profile;
	uint64_t start, step;
	size_t nr_slots;
	struct breakdown breakdown; /* sorted; its first nr_rows have sums for each slot */
	size_t nr_rows;
	uint64_t *sums, *totals;
	uint64_t *recorded; /* nanoseconds of each slot */
	uint64_t *lost;	    /* samples */
};

/* The profile must outlive the series. */
int series__build(struct series *series, const struct profile *profile,
		  const struct series_options *options, struct error *err);
void series__release(struct series *series);

/* These two give the profile's columns: the samples, and then each member's weight. */
static inline uint64_t *series__sums(const struct series *series, size_t row, size_t slot)
{
	return series->sums +
	       (row * series->nr_slots + slot) * profile__nr_columns(series->profile);
}

static inline uint64_t *series__totals(const struct series *series, size_t slot)
{
	return series->totals + slot * profile__nr_columns(series->profile);
}

/* first has the sums of a row's first slot, or of the totals'. */
static inline struct portion series__portion(const struct series *series, const uint64_t *first,
					     unsigned int split, size_t slot)
{
	return (struct portion){ first + slot * profile__nr_columns(series->profile), split,
				 series->recorded[slot] };
}

/* The start of a slot or the end of the last, within the profile's range. */
uint64_t series__moment(const struct series *series, size_t slot);
