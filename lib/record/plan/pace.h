/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses the period of one event on one CPU, so that it samples at about a frequency.
 *
 * The kernel's own frequency mode goes by the time between two samples, so a burst can leave it a
 * period of millions. Here a period stays while it is about right, and rises with what a flood has
 * counted so far. It calls nothing outside itself.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PACE_COUNTERS 128

struct pace {
	uint64_t frequency;
	uint64_t period;
	uint64_t least_period;
	bool hardware;

	double recent;	    /* the count of the last moments, which fades */
	uint64_t last_time; /* of a sample */
	/* The counters that have sampled lately. One that is pushed out just loses its history. */
	struct paced_counter {
		uint64_t id, seen, kept;
	} counters[PACE_COUNTERS];
};

/* What some counters have counted, and for how long they ran. */
struct pace_reading {
	uint64_t count, running;
};

/* lasting_copies says that tasks will keep the period that they inherit. */
uint64_t pace__first_period(uint64_t frequency, bool hardware, bool lasting_copies);
void pace__init(struct pace *pace, uint64_t frequency, bool hardware, bool lasting_copies);

/*
 * Takes a sample, with the count of its counter, and may raise the period. Gives false for one that
 * comes too soon to be wanted: the next that is kept carries its count.
 */
bool pace__take(struct pace *pace, uint64_t counter, uint64_t count, uint64_t time);

/* Of samples that the kernel has dropped since the last one, how many could have been wanted. */
uint64_t pace__wanted(const struct pace *pace, uint64_t dropped, uint64_t time);

/* Sets the period from the last span of time, on this CPU and on all, unless it is near enough. */
void pace__review(struct pace *pace, struct pace_reading own, struct pace_reading all,
		  uint64_t span);
