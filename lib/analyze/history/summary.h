/* SPDX-License-Identifier: GPL-2.0-only */
/* The sums of one minute, hour or day, in memory. Ids are the dictionary's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "analyze/query/when.h"

/* A count of samples, and a weight for each member of a group. */
#define MAX_SUMS_WIDTH 256

/* Rows of numbers that add up, each under an id. Zero but for the width is an empty one. */
struct sums {
	uint32_t width;
	size_t count;
	uint32_t *ids;
	uint64_t *values;

	size_t room;
	uint32_t *index; /* rows from 1, by a hash of the id; made when it is first needed */
	size_t index_size;
};

#define autosums __attribute__((cleanup(sums__release)))

static inline uint64_t *sums__at(const struct sums *sums, size_t row)
{
	return sums->values + row * sums->width;
}

/* Makes room for count rows in all. Like the others, it gives 0 or -ENOMEM. */
int sums__reserve(struct sums *sums, size_t count);
/* The values of an id, zero if it is new, until the next one is added. NULL without memory. */
uint64_t *sums__row(struct sums *sums, uint32_t id);
int sums__add(struct sums *sums, uint32_t id, const uint64_t *values);
/* Both have one width. */
int sums__merge(struct sums *sums, const struct sums *more);
/* Adds every row to total. */
void sums__total(const struct sums *sums, uint64_t *total);
/* Keeps the memory. */
void sums__clear(struct sums *sums);
void sums__release(struct sums *sums);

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
void summary__remove_block(struct summary *summary, size_t index);
/* Gives 0, -ENOMEM, or -EBADMSG if the two disagree on a key's width. */
int summary__merge(struct summary *summary, const struct summary *more);
void summary__release(struct summary *summary);
