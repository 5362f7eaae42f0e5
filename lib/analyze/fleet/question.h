/* SPDX-License-Identifier: GPL-2.0-only */
/* Has a fleet's servers choose, filter and sum the parts of a range. */
#pragma once

#include "analyze/fleet/schema.h"
#include "analyze/query/query.h"

/* A host is missed if it has sent a minute that is this close to the range. */
#define FLEET_MISSED_WITHIN (86400 * SEC)

struct fleet_question {
	const struct fleet_link *link;
	const struct filter *filter;
	struct range range;
	uint64_t step; /* 0, or whole minutes */

	/* From fleet_question__survey(). */
	struct fleet_meta meta;
	struct strings heard, silent; /* hosts */
	struct range recorded;
	uint64_t width;	     /* the most members of any group */
	uint64_t first_day;  /* on which any of the parts arrived */
	uint64_t least_step; /* if the step cuts through a part, a length that would not */
	bool has_levels;
	uint64_t nr_bare; /* parts whose sums the server does not show, which are left out */

	/* From fleet_question__survey_members(). */
	struct strings members; /* those that --event names, the first one's first */
	struct strings all_members;
	size_t leading; /* the one of those that most parts have first */
	uint64_t nr_led;

	/* From fleet_question__rank(): the functions to tell apart. The rest are then item 0. */
	struct buf kept;

	/* The caller's, of functions that the server has no names for. Both are lists in SQL. */
	struct buf whole_builds; /* whose functions are all told apart besides those */
	struct buf passing;	 /* ids that pass the filter */
	bool any_may_pass;	 /* they are too many to list */
};

/* The sums of one item. The ids of key columns that were not asked for are 0. */
struct fleet_sum {
	uint64_t layout, item, slot;
	uint64_t keys[NR_STORED_DIMENSIONS];
	uint64_t values[]; /* the samples, and the question's width of weights */
};

struct fleet_sums {
	struct buf data;
	size_t count, stride;
	uint64_t cut; /* the samples of the lightest stacks, which had no room */
};

static inline struct fleet_sum *fleet_sums__at(const struct fleet_sums *sums, size_t row)
{
	return (struct fleet_sum *)(sums->data.data + row * sums->stride);
}

int fleet_question__survey(struct fleet_question *question, struct error *err);
/* Needed for --event, and before functions are ranked or stacks are summed. */
int fleet_question__survey_members(struct fleet_question *question, struct error *err);
/* A row for each build that has unnamed functions: the column binary of one of them. */
int fleet_question__list_builds(const struct fleet_question *question, struct fleet_reply *reply,
				struct error *err);
/* A row for each such function in a list of builds: its id and that column. */
int fleet_question__list_unnamed(const struct fleet_question *question, const char *builds,
				 struct fleet_reply *reply, struct error *err);
/* kinds has a bit for each enum sums_kind, and keys one for each stored dimension. */
int fleet_question__rank(struct fleet_question *question, unsigned int kinds, size_t most,
			 struct error *err);
/* With the part's own kinds too. -E2BIG if there are too many. Release sums->data in any case. */
int fleet_question__sum(const struct fleet_question *question, unsigned int kinds,
			unsigned int keys, struct fleet_sums *sums, struct error *err);
void fleet_question__release(struct fleet_question *question);
