/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Works out when samples were lost. A file books a loss only after its end, but the loss shows as
 * a hole in the samples of a thread or a CPU. The kernel goes on counting in a hole, so the next
 * sample of that counter carries the counts of all those that were lost.
 */
#pragma once

#include "analyze/query/spread.h"

/* Where a record is: its time by the samples' clock, and its file. */
struct place {
	uint64_t time;
	uint64_t wall_offset;
	struct spreads *spreads;
};

struct seen_sample {
	struct place place;
	int32_t tid;
	int32_t lane;	  /* its CPU if the file tells that, or else its tid */
	double excess;	  /* by how many periods its counter ran on; 0 if that is unknown */
	uint64_t enabled; /* for how long since its last sample; UINT64_MAX if that is unknown */
};

/* Follows one event through files that follow on from each other. Zero but for event and began. */
struct hole_finder {
	int event;
	uint64_t began, last_sample;
	struct hole_lane *lanes;
	struct suspect *suspects; /* since the last loss */
	size_t nr_suspects;

	/* The last loss. */
	uint64_t booked;
	struct suspect *chosen;
	size_t nr_chosen;
	uint64_t wall_offset;
	double uncarried; /* its samples whose counts have not turned up */
};

/* These take records in time order, add to the places' spreads, and give 0 or -ENOMEM. */
int hole_finder__sample(struct hole_finder *finder, const struct seen_sample *sample);
int hole_finder__exit(struct hole_finder *finder, int32_t tid, uint64_t time);
int hole_finder__loss(struct hole_finder *finder, const struct place *place, uint64_t lost);

void hole_finder__release(struct hole_finder *finder);

/* Less than this many periods too many is jitter. */
#define LEAST_EXCESS 1.5
