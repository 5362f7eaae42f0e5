// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/pace.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* The counts a second that a first period is for. A guess that is too low would be a flood. */
#define SOFTWARE_GUESS 6000
#define HARDWARE_GUESS 1000000000
/* PMUs take no shorter period well. */
#define LEAST_HARDWARE_PERIOD 101
/* With this one, a task that faults as fast as it can takes some thousands of samples a second. */
#define LEAST_LASTING_PERIOD 251
/* A CPU that wakes from idle counts a thousand times as fast, and would be throttled. */
#define DEEPEST_HARDWARE_FALL 32
#define LONGEST_PERIOD 1e12

/* A flood's period is what it has counted in this time, over this many samples or more. */
#define MEMORY (0.4 * SEC)
#define FEWEST_REMEMBERED 40
/* A change restarts the period of every counter, so it waits for this much of a difference. */
#define FLOOD_FACTOR 2
#define SHORTENING_FACTOR 1.5
/* Too short a period costs the host, so it is put right sooner than one that is too long. */
#define LENGTHENING_FACTOR 1.15
/* A CPU's own rate is blended with that of all, as if it had run at that for this much longer. */
#define BLEND 0.125

static bool is_prime(uint64_t number)
{
	for (uint64_t factor = 2; factor * factor <= number; factor++)
		if (number % factor == 0)
			return false;
	return true;
}

/* A period that shares a factor with the length of a loop meets the same places in each turn. */
static uint64_t round_period(double wanted, uint64_t least)
{
	uint64_t period = MAX((uint64_t)MIN(wanted, LONGEST_PERIOD), least);

	if (period < 4)
		return 1;
	for (period = MAX(period, 7); !is_prime(period);)
		period++;
	return period;
}

static uint64_t least_period(bool hardware, bool lasting_copies)
{
	return lasting_copies ? LEAST_LASTING_PERIOD : hardware ? LEAST_HARDWARE_PERIOD : 1;
}

uint64_t pace__first_period(uint64_t frequency, bool hardware, bool lasting_copies)
{
	return round_period((hardware ? HARDWARE_GUESS : SOFTWARE_GUESS) / (double)frequency,
			    least_period(hardware, lasting_copies));
}

void pace__init(struct pace *pace, uint64_t frequency, bool hardware, bool lasting_copies)
{
	*pace = (struct pace){ frequency, pace__first_period(frequency, hardware, lasting_copies),
			       least_period(hardware, lasting_copies), .hardware = hardware };
}

static void set_period(struct pace *pace, double wanted)
{
	uint64_t period = round_period(wanted, pace->least_period);

	/* What the counters have counted towards the longer period is no flood. */
	if (period < pace->period) {
		memset(pace->counters, 0, sizeof(pace->counters));
		pace->recent = 0;
	}
	pace->period = period;
	if (pace->hardware)
		pace->least_period = MAX(pace->least_period, period / DEEPEST_HARDWARE_FALL);
}

static double time_since_sample(const struct pace *pace, uint64_t time)
{
	return (double)(time - MIN(pace->last_time, time));
}

bool pace__take(struct pace *pace, uint64_t counter, uint64_t count, uint64_t time)
{
	struct paced_counter *slot =
		&pace->counters[(counter * UINT64_C(0x9e3779b97f4a7c15) >> 32) % PACE_COUNTERS];
	double memory = MAX(MEMORY, FEWEST_REMEMBERED * (double)SEC / (double)pace->frequency);
	double age = time_since_sample(pace, time) / memory, wanted;
	bool known = slot->id == counter && count >= slot->seen;
	double step = (double)(known ? count - slot->seen : MIN(count, pace->period));

	/* A step that took longer than the memory lasts has partly faded already. */
	pace->recent = pace->recent * exp(-age) + step / MAX(age, 1);
	pace->last_time = time;
	wanted = pace->recent / (memory / SEC * (double)pace->frequency);
	if (wanted > FLOOD_FACTOR * (double)pace->period)
		set_period(pace, wanted);

	slot->id = counter;
	slot->seen = count;
	if (known && count - slot->kept < pace->period - pace->period / 4)
		return false;
	slot->kept = count;
	return true;
}

uint64_t pace__wanted(const struct pace *pace, uint64_t dropped, uint64_t time)
{
	double most = FLOOD_FACTOR * time_since_sample(pace, time) / SEC * (double)pace->frequency;

	return MIN(dropped, (uint64_t)most);
}

/*
 * As for a clock, the frequency is for each second that the counters run. But a target that keeps
 * less than one CPU busy gets as many samples as one that does, since it may do little but sleep.
 */
void pace__review(struct pace *pace, struct pace_reading own, struct pace_reading all,
		  uint64_t span)
{
	double busy = (double)MAX(all.running, span), blend = BLEND * (double)span;
	double time = (double)own.running * busy / (double)MAX(all.running, 1) + blend;
	double count = (double)own.count + (double)all.count / busy * blend;
	double wanted = count / time * SEC / (double)pace->frequency;

	if (all.count && (wanted > LENGTHENING_FACTOR * (double)pace->period ||
			  wanted * SHORTENING_FACTOR < (double)pace->period))
		set_period(pace, wanted);
}
