/* SPDX-License-Identifier: GPL-2.0-only */
/* Rows of numbers that add up, each under an id from the dictionary. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A count of samples, and a weight for each member of a group. */
#define MAX_SUMS_WIDTH 256

/* Zero but for the width is an empty one. */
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
