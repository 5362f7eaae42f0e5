// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/cycle_time.h"

#include "base/cleanup.h"
#include "base/clock.h"

/* Over a shorter time, the delay of an interrupt would spoil the speed. */
#define SHORTEST_SPAN (20 * USEC)
/* A CPU that is slower than its best by more than this has been idle in between. */
#define SLOWEST_BUSY 1.5

/*
 * A task's counter tells for how long it ran, and its frequency is for each second of that. A whole
 * CPU's runs while that is idle too, so there the cycles are taken at the speed of its busy spans.
 */
uint64_t cycle_time__estimate(const struct perf_event_attr *attr, const struct cycle_step *step,
			      double *speed)
{
	double nominal =
		attr->freq && attr->sample_freq ? (double)SEC / (double)attr->sample_freq : 0;
	double cycles = step->cycles * step->scale, span = step->running * step->scale, busy;
	bool exact = step->of_tasks && (span > 0 || nominal > 0);

	if (step->unsampled)
		return *speed > 0 ? (uint64_t)MIN(cycles / *speed, 0x1p62) : 0;
	if (span <= 0 && exact)
		span = nominal * step->scale;
	else if (span <= 0 && step->last_time && step->last_time < step->time)
		span = (double)(step->time - step->last_time);
	if (span >= SHORTEST_SPAN)
		*speed = MAX(*speed, cycles / span);
	busy = *speed > 0 ? cycles / *speed : nominal;
	return (uint64_t)MIN(exact || (span > 0 && span <= SLOWEST_BUSY * busy) ? span : busy,
			     0x1p62);
}
