/* SPDX-License-Identifier: GPL-2.0-only */
/* What to open for a recording: its options, fitted to what this kernel and these rights allow. */
#pragma once

#include <linux/perf_event.h>

#include "base/buf.h"
#include "perfdata/format.h"
#include "record/spec/options.h"

#define PLAN_MAX_GROUP_SIZE 32

/* Something that was asked for and is done another way, or not at all. */
struct fallback {
	char feature[32]; /* a stable key, such as "hardware-pmu" */
	char effect[480];
};

/*
 * Every attr has sample_id_all, and the same clock and read_format, which holds GROUP and ID.
 * Every sample_type holds IDENTIFIER, IP, TID and TIME but not ID; with READ and inherit it also
 * holds STREAM_ID. A member that is only read has the sample_type of those that sample.
 * Only a group's first event is disabled. No event here asks for side-band records.
 */
struct plan_event {
	char *name;		     /* as perf would show it, and unique in the plan */
	struct perf_event_attr attr; /* it samples if sample_period is not 0 */
	char *filter;		     /* for PERF_EVENT_IOC_SET_FILTER, or NULL */
	/*
	 * Not 0 if it is paced: the recorder chooses its periods, to sample this often. The attr
	 * has the first of them, and READ, which tells what each sample stands for.
	 */
	uint64_t frequency;
	bool stores_reads; /* its group has :S, so files keep the values that its samples read */
	/*
	 * It is the last event, and alone in its group. The recorder makes its samples, which the
	 * attr describes, from the two events of plan/off_cpu.h.
	 */
	bool off_cpu;
	/* These two follow each other. The attr is a tracepoint's, and the ledger makes the
	 * samples. */
	enum {
		NOT_MEMORY,
		MEMORY_ALLOCATED,
		MEMORY_HELD
	} memory;
};

/* The first is opened on the target and on khugepaged, and the rest on whole CPUs. */
enum {
	PAGE_ALLOCATED,
	PAGE_FREED,
	PAGE_CACHED,
	PROCESS_KILLED,
	/* A kernel that does not move pages lacks these, and their ids are then 0. */
	MIGRATION_BEGUN,
	MIGRATION_ENDED,
	COLLAPSE_BEGUN,
	COLLAPSE_ENDED,
	NR_MEMORY_TRACEPOINTS
};

struct memory_plan {
	pid_t khugepaged;   /* or 0 if we cannot see it */
	unsigned int shift; /* one page in 2^shift is sampled */
	struct memory_tracepoint {
		uint32_t id;
		uint32_t subject, order; /* the offsets of its pfn or pid, and of its order or 0 */
	} tracepoints[NR_MEMORY_TRACEPOINTS];
};

#define STACK_COPY_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* --call-graph auto takes the kernel's user chain as well as the copy, and dwarf does not. */
static inline bool attr__needs_unwinding(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER && !attr->exclude_callchain_user;
}

struct plan_group {
	struct plan_event *events;
	size_t nr_events;
	struct cpus cpus; /* where to open it while they are online; empty for every CPU */
};

struct plan {
	struct plan_group *groups;
	size_t nr_groups;
	/*
	 * A disabled dummy event for COMM, MMAP2, FORK, EXIT and CGROUP records. Its sample_type
	 * is IDENTIFIER, TID and TIME. It inherits whenever children are to be recorded.
	 */
	struct perf_event_attr sideband;
	/* Some groups cannot inherit, so each new thread needs them opened when it is seen. */
	bool follow_forks;
	/* Files keep the times that come with a group's values. Pacing reads them in any case. */
	bool stores_times;
	/* No event can follow the unit's cgroup, so its processes are the target, as with --pid. */
	bool unit_by_tasks;
	/* The payload of TRACING_DATA; empty unless there are tracepoints. */
	struct buf tracing_data;
	struct buf metric_notes; /* as in perfdata/metric.h, each with its NUL */
	struct memory_plan memory;
	struct fallback *fallbacks;
	size_t nr_fallbacks;
};

#define plan__for_each_event(event, plan)                                                          \
	for (struct plan_group *event##_group = (plan)->groups;                                    \
	     event##_group && event##_group < (plan)->groups + (plan)->nr_groups; event##_group++) \
		for (struct plan_event *event = event##_group->events;                             \
		     event < event##_group->events + event##_group->nr_events; event++)

void plan__free(struct plan *plan);
DEFINE_CLEANUP(struct plan *, plan__free)

/* The event's attr as it was asked for, without what pacing has changed. */
struct perf_event_attr plan__asked_attr(const struct plan *plan, const struct plan_event *event);

/* Notes a fallback, replacing the effect of an earlier one of the same feature. */
int plan__add_fallback(struct plan *plan, const char *feature, const char *effect);
/* Adds clauses, split by "; ", to the effect of a feature, leaving out those that it has. */
int plan__extend_fallback(struct plan *plan, const char *feature, const char *effect_fmt, ...)
	printf_like(3, 4);
