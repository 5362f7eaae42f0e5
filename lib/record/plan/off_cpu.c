// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/off_cpu.h"

#include <string.h>

#include "code/unwind/unwind.h"
#include "perfdata/off_cpu.h"
#include "record/plan/attrs.h"
#include "record/plan/fit.h"

#define OUR_FIELDS (PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER)
/* A record has 64 KiB, and needs room for the frames and registers too. */
#define MAX_COPY (60 * 1024)

static struct perf_event_attr plan_attr(const struct options *options, const struct plan_host *host)
{
	struct request request = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
			  .sample_period = 1,
			  .disabled = 1,
			  .exclude_kernel = !host->has[KERNEL_SAMPLES],
			  .exclude_hv = !host->has[KERNEL_SAMPLES] },
		.call_graph = CALL_GRAPH_AUTO,
		.stack_size = options->call_graph == CALL_GRAPH_AUTO ? options->stack_size : 0,
	};
	struct options plain = { .target = options->target,
				 .sample_type = options->sample_type & PERF_SAMPLE_CGROUP };
	struct perf_event_attr attr = attrs__sampling(&request, &plain, host);

	attr.sample_type |= OUR_FIELDS;
	attr.sample_stack_user = MIN(attr.sample_stack_user, MAX_COPY);
	return attr;
}

static bool has_clock(const struct plan *plan)
{
	plan__for_each_event(event, plan)
		if (attr__is_cpu_time(&event->attr))
			return true;
	return false;
}

/* Wall-clock time is CPU time and time off the CPU, and no count of cycles gives the first. */
static int add_clock(struct plan *plan, const struct options *options, const struct plan_host *host,
		     struct error *err)
{
	struct request clock = { .stem = "cpu-clock",
				 .attr = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_CPU_CLOCK,
					   .freq = 1,
					   .sample_freq = DEFAULT_FREQUENCY },
				 .call_graph = options->call_graph == CALL_GRAPH_LBR ?
						       CALL_GRAPH_AUTO :
						       options->call_graph,
				 .stack_size = options->stack_size,
				 .max_stack = options->max_stack };
	struct error left_out = { 0 };

	return fit__group(plan, &(struct request_group){ .events = &clock, .nr_events = 1 },
			  options, host, &left_out, err);
}

int off_cpu__add(struct plan *plan, const struct options *options, const struct plan_host *host,
		 struct error *err)
{
	struct plan_group *group;
	struct plan_event *event;

	if (!unwind_arch__native() || !host->has[KERNEL_CLOCKID]) {
		error__set(err, EOPNOTSUPP,
			   "--off-cpu needs x86-64 or arm64, and events on CLOCK_MONOTONIC");
		return error__cure(
			err, "'-e context-switches -c 1 -g' counts waits, though not their time.");
	}
	if (!has_clock(plan) && add_clock(plan, options, host, err))
		return -err->code;
	group = ARRAY_APPEND(plan->groups, plan->nr_groups);
	event = group ? ARRAY_APPEND(group->events, group->nr_events) : NULL;
	if (!event || !(event->name = strdup(OFF_CPU_EVENT)))
		return error__oom(err);
	event->attr = plan_attr(options, host);
	event->off_cpu = true;
	if (event->attr.exclude_kernel &&
	    plan__extend_fallback(plan, FALLBACK_KERNEL_SAMPLES,
				  "waits have no kernel frames, and the stacks of those on the run "
				  "queue are unknown"))
		return error__oom(err);
	return 0;
}

struct perf_event_attr off_cpu__switch_samples(const struct perf_event_attr *attr)
{
	struct perf_event_attr samples = *attr;

	samples.sample_type &= ~(uint64_t)OUR_FIELDS;
	samples.sample_stack_user = 0;
	samples.exclude_callchain_user = 1;
	return samples;
}

struct perf_event_attr off_cpu__switch_records(const struct perf_event_attr *attr)
{
	struct perf_event_attr records = off_cpu__switch_samples(attr);

	records.config = PERF_COUNT_SW_DUMMY;
	records.context_switch = 1;
	records.sample_type &= ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER);
	records.sample_regs_user = 0;
	return records;
}
