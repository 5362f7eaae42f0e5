/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts a noisy rate over time into runs, each at one level. It knows nothing of profiles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Point i counted hits[i] in an exposure of exposures[i], which is above 0. */
struct rate {
	const double *hits, *exposures;
	size_t count;
	bool bounded; /* hits are a part of the exposure, as a function's samples are of all */
	/* The least variance to assume, as a multiple of that of independent hits. */
	double dispersion;
};

struct segment {
	size_t from, to; /* points; to is one past the last */
	double level;	 /* hits for each unit of exposure */
};

struct segments {
	struct segment *items;
	size_t count;
};

/*
 * nr_rates says how many rates are being searched, so that pure noise in all of them together is
 * cut in fewer than one search of a hundred. The caller frees the items. Gives 0 or -ENOMEM.
 */
int segments__find(struct segments *segments, const struct rate *rate, size_t nr_rates);
