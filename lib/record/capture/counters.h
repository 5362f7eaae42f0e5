/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether a group that opens can get onto the PMU, beside the events that others have pinned. */
#pragma once

#include "record/plan/plan.h"

/*
 * Tries the group on the first of the CPUs that is online, or on any if the set is empty. pid is 0
 * for the caller's thread, or -1 for the whole CPU. True unless the kernel shows that it cannot.
 */
bool counters__suffice(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid,
		       const struct cpus *cpus);

/* Whether cycles opens and gets its turn, and yet counts nothing. */
bool counters__never_count(void);

/* What probably holds the counters, and how to free them. */
const char *counters__advice(void);
