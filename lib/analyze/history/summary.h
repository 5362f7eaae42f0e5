/* SPDX-License-Identifier: GPL-2.0-only */
/* The sums of one minute, hour or day, in memory. Ids are the dictionary's. */
#pragma once

#include <stdbool.h>

#include "analyze/history/sums.h"
#include "analyze/query/when.h"

enum summary_table {
	/* By function: the samples in which it was the leaf. Exact. */
	TABLE_OWN,
	/* By function: those in which it was on the stack, but not the leaf. Exact. */
	TABLE_CALLERS,
	/* By path. What a leaf has beyond these in TABLE_OWN was folded down to the leaf alone. */
	TABLE_STACKS,
	NR_SUMMARY_TABLES
};

#define ALL_SUMMARY_TABLES ((1u << NR_SUMMARY_TABLES) - 1)
/* The most keys in a stored summary. The lightest give up their names to stay within it. */
#define MAX_SUMMARY_KEYS 4096

/* The samples of one key. A row is a count of them, and a weight for each of the key's members. */
struct summary_block {
	uint32_t key;
	struct sums tables[NR_SUMMARY_TABLES];
};

struct summary {
	struct summary_block *blocks; /* in the order of their keys */
	size_t nr_blocks;
	struct sums counts;  /* by the id of a name: quality, and whatever else adds up */
	uint64_t folded;     /* samples whose stacks are no longer whole */
	struct range *spans; /* the time that was recorded, in order */
	size_t nr_spans;
};

#define EMPTY_SUMMARY             \
	{                         \
		.counts.width = 1 \
	}
#define autosummary __attribute__((cleanup(summary__release)))

/* The block of a key, until the next one is added. NULL without memory. */
struct summary_block *summary__block(struct summary *summary, uint32_t key, uint32_t width);
/* Gives 0 or -ENOMEM. */
int summary__cover(struct summary *summary, struct range span);
/* Gives 0, -ENOMEM, or -EBADMSG if the two disagree on a key's width. */
int summary__merge(struct summary *summary, const struct summary *more);
void summary__release(struct summary *summary);
