/* SPDX-License-Identifier: GPL-2.0-only */
/* How far a span of time can be trusted, as counts that add up across files, slots and hosts. */
#pragma once

#include <stdint.h>

#include "code/symbols/name_gap.h"
#include "code/unwind/cut.h"

/* Filters do not narrow these, since a lost sample has no owner. Times are in nanoseconds. */
enum quality_count {
	QUALITY_SAMPLES, /* of leaders */
	QUALITY_MEMBER_SAMPLES,
	QUALITY_LOST,
	QUALITY_LOST_SIDEBAND, /* records that name processes and maps */
	QUALITY_THROTTLES,
	QUALITY_RECORDED_TIME, /* summed over the files, which may overlap */
	QUALITY_THROTTLED_TIME,
	QUALITY_ENABLED_TIME,
	QUALITY_RUNNING_TIME,
	QUALITY_FOLDED, /* samples whose stacks a summary has shortened */
	/* Levels in KiB: all of memory-held, and the kernel's own figure at the same moment. */
	QUALITY_EXPLAINED,
	QUALITY_RESIDENT,
	/* Of the samples that were read and passed the filters: one count for each cause. */
	QUALITY_STACKS,
	QUALITY_NAMES = QUALITY_STACKS + NR_STACK_CUTS,
	NR_QUALITY_COUNTS = QUALITY_NAMES + NR_NAME_GAPS
};

/* Summaries store the counts under these names, so none ever changes. */
extern const char *const quality_names[NR_QUALITY_COUNTS];

struct quality {
	uint64_t counts[NR_QUALITY_COUNTS];
};

void quality__add(struct quality *into, const struct quality *from);

/* All that were taken, by leaders and members, kept or lost. */
uint64_t quality__taken(const struct quality *quality);

/* Each from 0 to 1. */
double quality__lost_share(const struct quality *quality);	  /* of the samples taken */
double quality__throttled_share(const struct quality *quality);	  /* of the recorded time */
double quality__multiplexed_share(const struct quality *quality); /* of the time enabled */
double quality__folded_share(const struct quality *quality);	  /* of the samples kept */

/* How many of the samples have a name, or a whole stack, and why most of the rest have not. */
struct quality_part {
	uint64_t samples; /* that could be judged; if none, the rest is zero */
	double share;
	double cause_share;
	const struct cause_text *why; /* NULL if all have */
};

struct quality_part quality__names(const struct quality *quality);
struct quality_part quality__stacks(const struct quality *quality);

static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
