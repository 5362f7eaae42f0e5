/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums one profile, or two side by side, by function, process, binary, cgroup, PMU or host. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

enum breakdown_key {
	BY_HOST,
	BY_PMU,
	BY_CGROUP,
	BY_COMM,
	BY_PID,
	BY_FUNCTION,
	BY_BINARY,
	NR_BREAKDOWN_KEYS
};

struct breakdown_options {
	unsigned int keys; /* a bit for each enum breakdown_key */
	bool children;	   /* a sample counts for every frame of its stack, and once for each */
};

#define MAX_SIDES 2

struct breakdown_row {
	const char *const *names; /* one for each key; NULL for those that were not asked for */
	/* For each profile: its samples, then each of its members' weights. */
	uint64_t *sums[MAX_SIDES];
	double rank;	   /* the caller's, for breakdown__sort() */
	size_t last_stack; /* that was added, counted from 1 */
};

struct breakdown {
	struct breakdown_row *rows;
	size_t nr_rows;
	struct interner texts, keys;
};

#define autobreakdown __attribute__((cleanup(breakdown__release)))

/* The enum profile_flag that a profile needs for this. */
unsigned int breakdown__profile_flags(const struct breakdown_options *options);

/* Gives 0 or -ENOMEM. */
int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles);
/* The highest rank first, and then by name. */
void breakdown__sort(struct breakdown *breakdown);
void breakdown__release(struct breakdown *breakdown);

static inline uint64_t row__samples(const struct breakdown_row *row, size_t side)
{
	return row->sums[side][0];
}

static inline uint64_t row__weight(const struct breakdown_row *row, size_t side, size_t member)
{
	return row->sums[side][1 + member];
}
