/* SPDX-License-Identifier: GPL-2.0-only */
/* A group's values as the kernel gives them, in a sample or from read(). */
#pragma once

#include "record/plan/plan.h"

#define READING_WORDS (3 + 3 * PLAN_MAX_GROUP_SIZE)

/* nr, the times if asked for, then value, id and maybe lost. */
struct reading {
	uint64_t nr;
	uint64_t enabled;
	uint64_t running;
	const uint64_t *values;
	size_t stride;
	const uint64_t *end;
};

static inline bool reading__parse(struct reading *reading, uint64_t format, const uint64_t *words,
				  const uint64_t *limit)
{
	size_t head = format & READ_TIMES ? 3 : 1;

	if (words + head > limit || words[0] > PLAN_MAX_GROUP_SIZE)
		return false;
	reading->nr = words[0];
	reading->enabled = head == 3 ? words[1] : 0;
	reading->running = head == 3 ? words[2] : 0;
	reading->values = words + head;
	reading->stride = format & PERF_FORMAT_LOST ? 3 : 2;
	reading->end = reading->values + reading->nr * reading->stride;
	return reading->end <= limit;
}
