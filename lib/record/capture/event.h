/* SPDX-License-Identifier: GPL-2.0-only */
/* The one place that calls perf_event_open(). */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

/* Returns a close-on-exec descriptor, or a negative errno. */
int event__open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		unsigned long flags);

/* Turns the failure of event__open() into a cause and a cure. Returns the negative errno. */
int event__explain(struct error *err, int code, const char *name,
		   const struct perf_event_attr *attr, pid_t pid, int cpu);
