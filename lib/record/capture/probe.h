/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what the running kernel allows, by opening minimal events. */
#pragma once

#include "record/plan/planner.h"

/* Plans a recording for this host. With --strict, any fallback is an error. */
int probe__plan(struct plan **plan, const struct options *options, struct error *err);

struct probe_result {
	const char *feature; /* the key of its fallback */
	const char *summary;
	int error;	/* 0 if the feature is there, else a positive errno */
	uint64_t limit; /* the highest value that opens, for the rows that have one */
};

#define NR_PROBES (NR_KERNEL_FEATURES + 5)

/* Runs every probe with the caller's rights. Fails if not even the plainest event opens. */
int probe__all(struct probe_result results[NR_PROBES], struct error *err);

/* Whether the kernel says that it cannot count an event. A lack of rights tells nothing. */
bool probe__lacks(uint32_t type, uint64_t config);

/*
 * Whether a group that opens can get onto the PMU, beside the events that others have pinned. It is
 * tried on the first of the CPUs that is online, or on any if the set is empty. pid is 0 for the
 * caller's thread, or -1 for the whole CPU. True unless the kernel shows that it cannot.
 */
bool probe__has_counters(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid,
			 const struct cpus *cpus);
/* What probably holds the counters, and how to free them. */
const char *probe__counters_advice(void);
