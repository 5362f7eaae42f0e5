/* SPDX-License-Identifier: GPL-2.0-only */
/* The metrics that the recordings define. Each counts only the recordings that define it so. */
#pragma once

#include "analyze/profile/profile.h"

/* A metric is not given if its sampling error is more than this part of its scale. */
#define MOST_METRIC_ERROR 0.45
/* The percentage of the pipeline's slots that makes a kind of stall the bound. */
#define LEAST_BOUND 20
#define NO_BOUND "nothing"

/* Some of a profile: a row, the total, or either in one slot. */
struct portion {
	const uint64_t *sums;
	unsigned int split; /* a bit for each dimension that sets it apart */
	uint64_t time;	    /* that was recorded */
};

/* Sets the profile's metrics, once its members are in order. Gives 0 or -ENOMEM. */
int profile__find_metrics(struct profile *profile);

/* Whether it is true of portions that are split so. */
bool metric__splits(const struct profile_metric *metric, unsigned int split);
/* NAN if it is not true of the portion, or that has too few samples. */
double metric__of(const struct profile_metric *metric, struct portion portion);
/* The same with however few samples; and its sampling error, unless error is NULL. */
double metric__estimate(const struct profile_metric *metric, struct portion portion, double *error);

/* Whether the metrics are those of the top-down method's first level. */
bool profile__has_bounds(const struct profile *profile);
/* "front end", "back end", "bad speculation" or NO_BOUND; NULL if that is not known. */
const char *profile__bound(const struct profile *profile, struct portion portion);

/* Writes a sentence on a metric that is not shown for each function. */
const char *metric__explain(const struct profile_metric *metric, struct buf *text);
