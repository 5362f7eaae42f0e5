/* SPDX-License-Identifier: GPL-2.0-only */
/* --off-cpu: the event offcpu-time, and the two of the kernel's that it is made from. */
#pragma once

#include "record/plan/planner.h"

int off_cpu__add(struct plan *plan, const struct options *options, const struct plan_host *host,
		 struct error *err);

/* From the attr of offcpu-time. The first gives a record for each switch, in and out. */
struct perf_event_attr off_cpu__switch_records(const struct perf_event_attr *attr);
/* Registers and kernel frames at each switch out. It needs the kernel not to be excluded. */
struct perf_event_attr off_cpu__switch_samples(const struct perf_event_attr *attr);
