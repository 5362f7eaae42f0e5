/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a plan. It opens nothing itself: what the kernel allows comes in through a plan_host. */
#pragma once

#include "record/plan/plan.h"

/* Newest first. */
enum kernel_feature {
	KERNEL_INHERITED_READS,
	KERNEL_LOST_COUNTS,
	KERNEL_BUILD_IDS,
	KERNEL_CGROUP_RECORDS,
	KERNEL_CLOCKID,
	KERNEL_SAMPLES,
	NR_KERNEL_FEATURES
};

/* The keys of fallbacks. Scripts match them, so they never change. */
#define FALLBACK_INHERITED_READS "inherit-sample-read"
#define FALLBACK_LOST_COUNTS "format-lost"
#define FALLBACK_BUILD_IDS "mmap-build-id"
#define FALLBACK_CGROUP_RECORDS "cgroup-records"
#define FALLBACK_CLOCKID "clockid"
#define FALLBACK_KERNEL_SAMPLES "kernel-samples"
#define FALLBACK_SAMPLE_RATE "sample-rate"
#define FALLBACK_PRECISE_IP "precise-ip"
#define FALLBACK_HARDWARE_PMU "hardware-pmu"
#define FALLBACK_BRANCH_STACK "branch-stack"
#define FALLBACK_GROUP_LEADER "group-leader"
#define FALLBACK_MEMBER_SAMPLING "member-sampling"
#define FALLBACK_INHERITED_PERIODS "inherited-periods"
#define FALLBACK_WEAK_GROUP "weak-group"
#define FALLBACK_PMU_BUSY "pmu-busy"
#define FALLBACK_GROUP_THROTTLED "group-throttled"
#define FALLBACK_KERNEL_ADDRESSES "kernel-addresses"
#define FALLBACK_UNIT_PROCESSES "unit-processes"
#define FALLBACK_UNATTACHED_PROCESSES "unattached-processes"
#define FALLBACK_RUNTIME "runtime-frames"
#define FALLBACK_SWITCH_RATE "switch-rate"
#define FALLBACK_WAIT_STACKS "wait-stacks"
#define FALLBACK_LOST_FREES "lost-frees"
#define FALLBACK_MOVED_PAGES "moved-pages"
#define FALLBACK_MEMORY_STACKS "memory-stacks"
#define FALLBACK_METRIC "metric"

/* Takes the name of the event that samples. */
#define PMU_BUSY_EFFECT "the group of %s records nothing while it finds no room on the PMU"

struct plan_host {
	const char *root; /* of sysfs and tracefs; "" for this host */
	bool has[NR_KERNEL_FEATURES];
	uint64_t max_sample_rate;
	/*
	 * Opens the attrs as a group on one of the CPUs, and closes them. On failure, returns the
	 * negative errno and explains it with the name of the last.
	 */
	int (*try_group)(const struct plan_host *host, const struct perf_event_attr *attrs,
			 size_t nr_attrs, const struct cpus *cpus, const char *name,
			 struct error *err);
	/*
	 * For a group that opens: NULL if there are counters free for it, else what holds them and
	 * the cure. May be NULL.
	 */
	const char *(*why_no_counters)(const struct plan_host *host,
				       const struct perf_event_attr *attrs, size_t nr_attrs,
				       const struct cpus *cpus);
	/* The CPU's PMU takes events and never counts them, as under some hypervisors. May be NULL.
	 */
	bool (*pmu_is_dead)(void);
	const char *why_kernel_hidden; /* NULL if its addresses show */
	bool unit_by_tasks;
};

/* With --strict, any fallback is an error. */
int plan__make(struct plan **plan, const struct options *options, const struct plan_host *host,
	       struct error *err);

/* Whether the target is tasks, and not CPUs or a cgroup. */
bool plan__follows_tasks(const struct options *options);
