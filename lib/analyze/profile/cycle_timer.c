// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/cycle_timer.h"

#include "analyze/query/machine.h"
#include "base/clock.h"

/* Over a shorter time, the delay of an interrupt would spoil the speed. */
#define SHORTEST_SPAN (20 * USEC)
/* A CPU that is slower than its best by more than this has been idle in between. */
#define SLOWEST_BUSY 1.5

/*
 * A task's counter tells for how long it ran, and its frequency is for each second of that. A whole
 * CPU's runs while that is idle too, so there the cycles are taken at the speed of its busy spans.
 */
int64_t cycle_timer__time(struct cycle_timer *timer, const struct replay_record *record,
			  const struct step *step)
{
	const struct perf_event_attr *attr = &record->file->header->events[step->event].attr;
	const struct sample *sample = record->sample;
	int32_t lane = sample->cpu < 0 ? sample->tid : sample->cpu;
	uint64_t *last = numbers__get(&timer->last_times, &lane, sizeof(lane));
	double nominal =
		attr->freq && attr->sample_freq ? (double)SEC / (double)attr->sample_freq : 0;
	double cycles = (double)step__scaled(step), span = (double)record->running * step->scale,
	       busy;
	bool exact = sample->cpu < 0 && (span > 0 || nominal > 0);

	if (!last)
		return -ENOMEM;
	if (record->unsampled)
		return timer->speed > 0 ? (int64_t)MIN(cycles / timer->speed, 0x1p62) : 0;
	if (span <= 0)
		span = exact			     ? nominal * step->scale :
		       *last && *last < sample->time ? (double)(sample->time - *last) :
						       0;
	*last = sample->time;
	if (span >= SHORTEST_SPAN)
		timer->speed = MAX(timer->speed, cycles / span);
	busy = timer->speed > 0 ? cycles / timer->speed : nominal;
	return (int64_t)MIN(exact || (span > 0 && span <= SLOWEST_BUSY * busy) ? span : busy,
			    0x1p62);
}

void cycle_timer__release(struct cycle_timer *timer)
{
	numbers__clear(&timer->last_times);
	timer->speed = 0;
}
