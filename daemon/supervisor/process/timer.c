// SPDX-License-Identifier: GPL-2.0-only
/* One-shot timers on the supervisor's loop. */
#include "supervisor/process/timer.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "common/log.h"

#define FIRST_BACK_OFF (250 * MSEC)
#define LONGEST_BACK_OFF (60 * SEC)
/* A child that lasted this long was healthy, and the back-off starts from the bottom. */
#define HEALTHY_LIFE (30 * SEC)

sd_event *timer__loop(void)
{
	static sd_event *loop;

	if (!loop)
		sd_event_default(&loop);
	return loop;
}

static int on_time(sd_event_source *source, uint64_t now, void *context)
{
	struct timer *timer = context;

	(void)source, (void)now;
	timer__cancel(timer);
	timer->fire(timer->context);
	return 0;
}

void timer__set(struct timer *timer, uint64_t delay, void (*fire)(void *context), void *context)
{
	int ret;

	timer__cancel(timer);
	timer->fire = fire;
	timer->context = context;
	ret = sd_event_add_time_relative(timer__loop(), &timer->source, CLOCK_MONOTONIC,
					 delay / USEC, 10 * MSEC / USEC, on_time, timer);
	/* Sessions would hang without their timers; a fresh daemon takes them up again. */
	if (ret < 0) {
		log__print(LOG_CRIT, NULL, "cannot set a timer: %s", strerror(-ret));
		sd_event_exit(timer__loop(), 1);
	}
}

uint64_t timer__back_off(uint64_t launched_at, unsigned int *failures)
{
	uint64_t delay;

	if (clock__now(CLOCK_MONOTONIC) - launched_at > HEALTHY_LIFE)
		*failures = 0;
	delay = MIN(FIRST_BACK_OFF << MIN(*failures, 16), LONGEST_BACK_OFF);
	++*failures;
	return delay;
}

void timer__cancel(struct timer *timer)
{
	timer->source = sd_event_source_disable_unref(timer->source);
}
