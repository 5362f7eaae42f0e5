/* SPDX-License-Identifier: GPL-2.0-only */
/* How a file holds waits. Each sample's period is nanoseconds off the CPU, up to its time. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#define OFF_CPU_EVENT "offcpu-time"

/* A sample's raw data is one 32-bit word. Files hold these numbers. */
enum off_cpu_state {
	OFF_CPU_BLOCKED,
	OFF_CPU_RUNNABLE, /* preempted or throttled */
	OFF_CPU_DORMANT,  /* blocked since before the session, or for over 5 seconds */
};

static inline bool attr__is_cpu_time(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
