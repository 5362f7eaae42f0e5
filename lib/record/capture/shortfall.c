// SPDX-License-Identifier: GPL-2.0-only
/* Finds the groups that count less than happens: those kept off the PMU, and those throttled. */
#include "base/clock.h"
#include "perfdata/turns.h"
#include "record/capture/internal.h"
#include "record/capture/probe.h"
#include "record/plan/planner.h"

/* Groups take turns at each tick, so one has waited too long after this many for each group. */
#define WAIT_FOR_EACH_GROUP (20 * MSEC)
#define SHORTEST_WAIT (100 * MSEC)
/* Reading is a system call for each thread and CPU, which an idle target is mostly spared. */
#define LONGEST_READ_INTERVAL (32 * SEC)

static bool needs_counter(const struct stream_event *first)
{
	for (size_t i = 0; i < first->group_size; i++)
		if (attr__needs_counter(&first[i].planned->attr))
			return true;
	return false;
}

/* A task's group also waits while the task is on CPUs that the group is not opened on. */
static bool may_be_elsewhere(const struct capture *capture, const struct stream_event *first)
{
	struct perf_event_attr attrs[PLAN_MAX_GROUP_SIZE];
	struct cpus cpus = { 0 };

	if (!capture->stream->per_task || capture__samples_everywhere(capture, first))
		return false;
	cpus__for_each(cpu, &capture->cpus)
		if (capture__samples_on(capture, first, cpu))
			cpus__add(&cpus, cpu);
	for (size_t i = 0; i < first->group_size; i++) {
		attrs[i] = first[i].planned->attr;
		attrs[i].enable_on_exec = 0;
	}
	return probe__has_counters(attrs, first->group_size, 0, &cpus);
}

static bool is_kept_off(const struct capture *capture, const struct stream_event *first,
			struct group_watch *watch, const struct readout *now)
{
	uint64_t timeout =
		MAX(capture->config.plan->nr_groups * WAIT_FOR_EACH_GROUP, SHORTEST_WAIT);
	uint64_t waited = now->enabled - MIN(watch->enabled, now->enabled);

	if (now->evicted)
		return true;
	/* The times of whole CPUs add up. */
	if (!capture->stream->per_task)
		waited /= MAX(cpus__count(&capture->cpus), 1);
	if (now->running == watch->running && waited < timeout)
		return false;
	watch->enabled = now->enabled;
	return TAKE(watch->running, now->running) == now->running &&
	       !may_be_elsewhere(capture, first);
}

int shortfall__check_counters(struct capture *capture, bool last)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	struct stream *stream = capture->stream;
	const struct readout *sums = NULL;
	int ret = 0;

	for (size_t i = 0; !ret && i < stream->nr_events; i += stream->events[i].group_size) {
		const struct stream_event *first = &stream->events[i];
		const struct event_stats *stats = &first->sampler->stats;
		uint64_t samples = stats->samples + event_stats__lost(stats);
		struct group_watch *watch = &capture->group_watches[i];

		if (watch->reported_kept_off || !needs_counter(first))
			continue;
		if (TAKE(watch->samples, samples) != samples) {
			watch->read_interval = watch->next_read = 0;
			continue;
		}
		if (now < watch->next_read && !last)
			continue;
		watch->next_read = now + watch->read_interval;
		watch->read_interval = MIN(2 * watch->read_interval + SEC, LONGEST_READ_INTERVAL);
		sums = sums ?: capture__read_events(capture);
		watch->reported_kept_off = is_kept_off(capture, first, watch, &sums[i]);
		if (watch->reported_kept_off)
			ret = capture__extend_fallback(
				capture, FALLBACK_PMU_BUSY, PMU_BUSY_EFFECT "; %s",
				first->sampler->planned->name, probe__counters_advice());
	}
	return ret;
}

#define THROTTLED_EFFECT                                                                        \
	"the kernel paused %s for sampling too fast, so its total falls short, and from Linux " \
	"6.16 so do those of its whole group; lower the rate, or raise "                        \
	"kernel.perf_event_max_sample_rate"

int shortfall__check_throttles(struct capture *capture)
{
	struct stream *stream = capture->stream;

	for (size_t i = 0; i < stream->nr_events; i++) {
		const struct stream_event *event = &stream->events[i];
		const char *name = event->planned->name;

		if (!event->stats.throttled || event->group_size == 1 ||
		    TAKE(capture->group_watches[event->leader - stream->events].reported_throttled,
			 true))
			continue;
		if (capture__extend_fallback(capture, FALLBACK_GROUP_THROTTLED, THROTTLED_EFFECT,
					     name))
			return -ENOMEM;
	}
	return 0;
}
