/* SPDX-License-Identifier: GPL-2.0-only */
/* One-shot timers on the supervisor's loop, which cost nothing while they are not set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

/* It must stay where it is while it is set. Zeroed, it is not set. */
struct timer {
	sd_event_source *source;
	void (*fire)(void *context);
	void *context;
};

/* Replaces what the timer was set to. delay is in nanoseconds. */
void timer__set(struct timer *timer, uint64_t delay, void (*fire)(void *context), void *context);
void timer__cancel(struct timer *timer);

static inline bool timer__is_set(const struct timer *timer)
{
	return timer->source;
}

/* Counts a child's failure, and says how long to wait. launched_at is on the monotonic clock. */
uint64_t timer__back_off(uint64_t launched_at, unsigned int *failures);

/* The process's one loop. */
sd_event *timer__loop(void);
