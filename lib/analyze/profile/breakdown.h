/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums one profile, or two side by side, by function, process, label and so on. */
#pragma once

#include "analyze/profile/metrics.h"
#include "base/build_id.h"
#include "base/intern.h"
#include "base/labels.h"

#define MAX_COLUMNS 16

struct breakdown_column {
	enum dimension_id id;
	char title[sizeof("label:") + LABEL_KEY_MAX];
};

struct breakdown_options {
	struct breakdown_column columns[MAX_COLUMNS]; /* by their places */
	size_t nr_columns;
	const char *focus; /* NULL, or a glob: a stack's frames are then the callers of that, */
	bool callees;	   /* or its callees; with children not only the direct ones */
	bool children;	   /* a sample counts for every frame of its stack, and once for each */
};

/* Sets the columns from a list such as "label:version,function". Gives usage errors. */
int breakdown__parse(struct breakdown_options *options, const char *list, struct error *err);
/* The column with this title, or -1. */
int breakdown__column(const struct breakdown_options *options, const char *title);
/* A row's name in a column, for people. Beside a function, paths and build IDs are shortened. */
const char *breakdown__short_name(const struct breakdown_options *options, size_t column,
				  const char *name, char out[BUILD_ID_TEXT]);
/* The enum profile_flag that a profile needs for this. */
unsigned int breakdown__profile_flags(const struct breakdown_options *options);

#define MAX_SIDES 2

struct breakdown_row {
	const char *names[MAX_COLUMNS]; /* one for each column, and then NULL */
	/* For each profile, its columns: the samples, then each member's weight. */
	uint64_t *sums[MAX_SIDES];
	unsigned int split; /* a bit for each dimension that sets it apart */
	double rank;	    /* the caller's, for breakdown__sort() */
	size_t number;	    /* its index before sorting */
	size_t last_stack;  /* that was added, counted from 1 */
};

struct breakdown {
	struct breakdown_row *rows;
	size_t nr_rows;
	struct breakdown_row total; /* with no names; with a focus, of the stacks that have it */
	struct interner texts, halves, pairs;
	/*
	 * Unnamed functions have other addresses in each build. If this is set, they are one row in
	 * a binary that has several builds, and none with children, whose totals do not add up.
	 */
	bool joins_builds;
	struct strings rebuilt; /* the paths of those binaries */
	/* If set, it hears of each stack that is added to a row, and gives 0 or -ENOMEM. */
	int (*added)(void *context, size_t row, size_t stack);
	void *context;
};

#define autobreakdown __attribute__((cleanup(breakdown__release)))

/* Gives 0 or -ENOMEM. */
int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles);
/* Gives a notice if builds were joined. */
void breakdown__tell_joined(const struct breakdown *breakdown, const struct observer *observer);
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

static inline struct portion row__portion(const struct breakdown_row *row, size_t side,
					  const struct profile *profile)
{
	return (struct portion){ row->sums[side], row->split, profile->recorded };
}
