// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/planner.h"

#include <string.h>

#include "perfdata/off_cpu.h"
#include "perfdata/turns.h"
#include "record/plan/attrs.h"
#include "record/plan/fit.h"
#include "record/plan/memory_events.h"
#include "record/plan/metrics.h"
#include "record/plan/off_cpu.h"
#include "record/plan/pace.h"

static bool samples_kernel(const struct plan *plan)
{
	plan__for_each_event(event, plan)
		if (event->attr.sample_period && !event->attr.exclude_kernel && !event->memory)
			return true;
	return false;
}

/*
 * A clock's timer keeps its frequency exactly, and a BPF program's output has no count to go by.
 * An inherited hardware counter stays with the kernel if READ would slow its tasks' switches for
 * this alone, or if --stat needs its copies to last.
 */
static bool wants_pacing(const struct perf_event_attr *attr, bool inherit, bool stat)
{
	if (!attr->freq || attr__is_cpu_time(attr) ||
	    (attr->type == PERF_TYPE_SOFTWARE &&
	     (attr->config == PERF_COUNT_SW_DUMMY || attr->config == PERF_COUNT_SW_BPF_OUTPUT)))
		return false;
	return !attr__needs_counter(attr) || !inherit ||
	       (attr->sample_type & PERF_SAMPLE_READ && !stat);
}

static void pace_event(struct plan_event *event, bool lasting_copies)
{
	struct perf_event_attr *attr = &event->attr;

	event->frequency = attr->sample_freq;
	attr->freq = 0;
	attr->sample_period =
		pace__first_period(event->frequency, attr__needs_counter(attr), lasting_copies);
	/* With PERIOD, a software event would sample every hit. */
	attr->sample_type = (attr->sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) | PERF_SAMPLE_READ;
}

static void set_inheritance(struct plan *plan, struct plan_group *group,
			    const struct options *options, const struct plan_host *host)
{
	struct plan_event *end = group->events + group->nr_events;
	bool inherit = plan->sideband.inherit;

	for (const struct plan_event *event = group->events; event < end; event++)
		inherit &= host->has[KERNEL_INHERITED_READS] ||
			   !(event->attr.sample_type & PERF_SAMPLE_READ);
	plan->follow_forks |= plan->sideband.inherit && !inherit;
	for (struct plan_event *event = group->events; event < end; event++) {
		event->attr.inherit = inherit;
		event->attr.inherit_stat =
			inherit && options->stat && !event->off_cpu && !event->memory;
		if (inherit && event->attr.sample_type & PERF_SAMPLE_READ)
			event->attr.sample_type |= PERF_SAMPLE_STREAM_ID;
	}
}

/* Sets what all events must agree on, which is known only once every group is fitted. */
static void finish_attrs(struct plan *plan, const struct options *options,
			 const struct plan_host *host)
{
	struct perf_event_attr *sideband = &plan->sideband;

	*sideband = attrs__sideband(options, host);
	plan->stores_times = options->stat || options->running_time;
	plan__for_each_event(event, plan) {
		const struct perf_event_attr *attr = &event->attr;

		/* perf's unwinder reads .eh_frame through the mappings that are not executable. */
		if (attr->sample_type & PERF_SAMPLE_ADDR ||
		    (attr->sample_type & PERF_SAMPLE_STACK_USER && !attr__needs_unwinding(attr)))
			sideband->mmap_data = 1;
		plan->stores_times |= attr__needs_counter(attr); /* it may be multiplexed */
	}
	if (plan->stores_times)
		sideband->read_format |= READ_TIMES;

	plan__for_each_event(event, plan) {
		event->stores_reads = event->attr.sample_type & PERF_SAMPLE_READ;
		if (!wants_pacing(&event->attr, sideband->inherit, options->stat))
			continue;
		pace_event(event, sideband->inherit && options->stat);
		sideband->read_format |= READ_TIMES;
	}
	plan__for_each_event(event, plan) {
		event->attr.read_format = sideband->read_format;
		event->attr.enable_on_exec = event->attr.disabled && sideband->enable_on_exec;
	}
	for (size_t i = 0; i < plan->nr_groups; i++)
		set_inheritance(plan, &plan->groups[i], options, host);
}

static int note_kernel(struct plan *plan, const struct options *options,
		       const struct plan_host *host, struct error *err)
{
	char nameless[sizeof(plan->fallbacks->effect)];
	bool wants_cgroups =
		!plan__follows_tasks(options) || options->sample_type & PERF_SAMPLE_CGROUP;
	const struct {
		bool taken;
		const char *feature, *effect;
	} rows[] = {
		{ plan->follow_forks, FALLBACK_INHERITED_READS,
		  "new threads and children are attached as they are seen, so their first moments "
		  "are not sampled" },
		{ !host->has[KERNEL_LOST_COUNTS], FALLBACK_LOST_COUNTS,
		  "lost samples are counted from the ring's own LOST records alone" },
		{ !host->has[KERNEL_BUILD_IDS], FALLBACK_BUILD_IDS,
		  "build-ids are read from the files, not given by the kernel with each mapping" },
		{ wants_cgroups && !host->has[KERNEL_CGROUP_RECORDS], FALLBACK_CGROUP_RECORDS,
		  "samples do not carry their cgroup" },
		{ !host->has[KERNEL_CLOCKID], FALLBACK_CLOCKID,
		  "times are on the kernel's perf clock, not CLOCK_MONOTONIC" },
		{ host->unit_by_tasks, FALLBACK_UNIT_PROCESSES,
		  "with cgroup v1 no event can follow a unit, so its processes are attached one by "
		  "one: each is missed for a moment after a restart, and is still sampled if it "
		  "leaves the unit; boot with systemd.unified_cgroup_hierarchy=1 to avoid that" },
		{ host->why_kernel_hidden && samples_kernel(plan), FALLBACK_KERNEL_ADDRESSES,
		  nameless },
	};

	snprintf(nameless, sizeof(nameless), "samples in the kernel have no names, as %s",
		 host->why_kernel_hidden ?: "");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i].taken && plan__add_fallback(plan, rows[i].feature, rows[i].effect))
			return error__oom(err);
	return 0;
}

/* Numbers the later events of one name: cycles, cycles#2. */
static int make_names_unique(struct plan *plan, struct error *err)
{
	plan__for_each_event(event, plan) {
		unsigned int count = 1;

		plan__for_each_event(other, plan) {
			char *name;

			if (other == event || strcmp(other->name, event->name) != 0)
				continue;
			if (asprintf(&name, "%s#%u", event->name, ++count) < 0)
				return error__oom(err);
			free(other->name);
			other->name = name;
		}
	}
	return 0;
}

static int refuse_fallbacks(const struct plan *plan, struct error *err)
{
	autobuf struct buf list = { 0 };

	for (size_t i = 0; i < plan->nr_fallbacks; i++)
		buf__printf(&list, "%s%s (%s)", i ? ", " : "", plan->fallbacks[i].feature,
			    plan->fallbacks[i].effect);
	if (list.failed)
		return error__oom(err);
	error__set(err, EOPNOTSUPP, "--strict refuses a fallback: %s", (char *)list.data);
	return error__cure(err, "Leave out --strict to record anyway. 'perfrecd-ctl probe' shows "
				"what this host allows.");
}

static int add_events(struct plan *plan, const struct options *options,
		      const struct plan_host *host, struct error *err)
{
	autorequests struct requests requests = { 0 };
	autocatalog struct catalog catalog;
	struct error left_out = { 0 };
	int ret = catalog__open(&catalog, host->root, options->cpuid, err);

	/* Metrics bring an event for CPU time, in one group with their own. */
	if (!ret && options->nr_metrics && options->default_event)
		ret = metrics__plan(plan, &catalog, options, host, err);
	if (!ret && !plan->nr_groups)
		ret = requests__resolve(&requests, options->events, options->nr_events, options,
					&catalog, err);
	for (size_t i = 0; i < requests.nr_groups && !ret; i++)
		ret = fit__group(plan, &requests.groups[i], options, host, &left_out, err);
	if (!ret && options->nr_metrics && !options->default_event)
		ret = metrics__plan(plan, &catalog, options, host, err);
	plan->tracing_data = TAKE(requests.tracing_data, (struct buf){ 0 });
	if (ret || plan->nr_groups || !options->nr_events)
		return ret;
	*err = left_out;
	return -err->code;
}

int plan__make(struct plan **result, const struct options *options, const struct plan_host *host,
	       struct error *err)
{
	CLEANUP(plan__free) struct plan *plan = calloc(1, sizeof(*plan));
	int ret = plan ? add_events(plan, options, host, err) : error__oom(err);

	if (ret || !plan)
		return ret;
	if ((options->memory && memory_events__add(plan, options, host, err)) ||
	    (options->off_cpu && off_cpu__add(plan, options, host, err)))
		return -err->code;
	plan->unit_by_tasks = host->unit_by_tasks;
	finish_attrs(plan, options, host);
	ret = note_kernel(plan, options, host, err) ?: make_names_unique(plan, err);
	if (!ret && options->strict && plan->nr_fallbacks)
		ret = refuse_fallbacks(plan, err);
	if (!ret)
		*result = TAKE_PTR(plan);
	return ret;
}
