/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPU time that a sample of cycles stands for. Reports and Prometheus must agree on it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct cycle_step {
	double cycles, running;	  /* as they were counted; running is 0 if it is unknown */
	double scale;		  /* for the time without a counter */
	uint64_t time, last_time; /* of this sample and the one before it, or 0 */
	bool of_tasks, unsampled;
};

/* In nanoseconds. speed keeps the most cycles in a nanosecond so far, and starts at 0. */
uint64_t cycle_time__estimate(const struct perf_event_attr *attr, const struct cycle_step *step,
			      double *speed);
