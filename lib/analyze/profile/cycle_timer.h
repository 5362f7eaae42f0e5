/* SPDX-License-Identifier: GPL-2.0-only */
/* Estimates the CPU time that a sample of cycles stands for, so that it adds up with a clock's. */
#pragma once

#include "analyze/query/replay.h"
#include "base/numbers.h"

/* For one file. Zero is ready. */
struct cycle_timer {
	struct numbers *last_times; /* by CPU, or by thread where samples have none */
	double speed;		    /* the most cycles in a nanosecond so far */
};

/* step is the record's, of cycles. Gives nanoseconds, or -ENOMEM. */
int64_t cycle_timer__time(struct cycle_timer *timer, const struct replay_record *record,
			  const struct step *step);
void cycle_timer__release(struct cycle_timer *timer);
