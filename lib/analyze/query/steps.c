// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/steps.h"

#include "analyze/query/events.h"
#include "analyze/query/waits.h"
#include "base/clock.h"
#include "perfdata/turns.h"

/* An event that missed less of its time than this did not take turns. */
#define LEAST_MISSED 0.005
/* In our samples of tasks, time on one CPU looks missed until the counter of that CPU samples. */
#define LEAST_MISSED_BY_TASKS 0.1
#define LEAST_TIME_MISSED_BY_TASKS (250 * MSEC)

struct stepped_event {
	bool wanted;
	bool of_some_cores;
	bool has_sampled;
	uint64_t read_ahead;	   /* at the leader's samples, before that */
	double noted_share;	   /* of the PMU, or 0 if the file has no note of it */
	uint64_t enabled, running; /* so far, of the group that it is the first of */
};

/* A pipe may bring more events at any point. */
static int learn_events(struct stepper *stepper, const struct filter *filter,
			const struct header *header)
{
	char unique[EVENT_TEXT_MAX];
	struct event_parts parts;
	size_t noted;
	double share;

	if (stepper->nr_events == header->nr_events)
		return 0;
	while (stepper->nr_events < header->nr_events) {
		size_t index = stepper->nr_events;
		struct stepped_event *event = ARRAY_APPEND(stepper->events, stepper->nr_events);

		if (!event)
			return -ENOMEM;
		event->wanted =
			!filter->events.count ||
			filter__has_event(filter, event__unique_name(unique, header, index)) ||
			(filter__has_event(filter, WALL_EVENT) &&
			 header__is_part_of_wall(header, index));
		event__split(header->events[index].name, &parts);
		event->of_some_cores = pmu_name__is_core(parts.pmu);
	}
	for (const char *word = NULL; (word = header__next_word(header, word));)
		if (turns__read_note(word, &noted, &share) && noted < stepper->nr_events)
			stepper->events[noted].noted_share = share;
	return 0;
}

static struct counter *task_counter(struct task *task, uint64_t id)
{
	struct counter *counter;

	for (size_t i = task->nr_counters; i-- > 0;)
		if (task->counters[i].id == id)
			return &task->counters[i];
	counter = ARRAY_APPEND(task->counters, task->nr_counters);
	if (counter)
		counter->id = id;
	return counter;
}

/* A sum that went down belongs to a new counter, such as that of a reused tid. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
	uint64_t before = TAKE(*last, now);

	return now >= before ? now - before : now;
}

static int take_values(struct stepper *stepper, struct replay_record *out)
{
	const struct header *header = out->file->header;
	const struct sample *sample = out->sample;
	int event = out->record->event;
	/* With inherit, each thread reads a counter of its own under the one id. */
	bool per_thread = header->events[event].attr.inherit && sample->fields & PERF_SAMPLE_TID;

	for (size_t i = 0; i < sample->nr_values; i++) {
		struct sample_value value = sample__value(sample, i);
		struct step *step = &stepper->steps[i];
		struct counter *counter;

		step->id = value.id;
		if (sample->read_format & PERF_FORMAT_ID) {
			step->event = header__find_event(header, value.id);
		} else {
			step->event = event + i < header->nr_events ? event + (int)i : -1;
			value.id = (sample->id ?: (uint64_t)event) * MAX_STEPS + i;
		}
		counter = per_thread ? task_counter(out->thread, value.id) :
				       machine__counter(out->file->machine, value.id);
		if (!counter)
			return -ENOMEM;
		step->value = advance(&counter->value, value.value);
		if (!i) {
			out->enabled = advance(&counter->enabled, sample->time_enabled);
			out->running = advance(&counter->running, sample->time_running);
		}
	}
	return 0;
}

/*
 * In formats 1 and 2, a member with a rate of its own has all its counts twice: at its own samples,
 * and at the leader's. Those at the leader's serve only until it has sampled.
 */
static void count_once(struct stepper *stepper, const struct replay_record *out, int leader)
{
	int own = out->record->event;

	for (struct step *step = stepper->steps; step < stepper->steps + out->nr_steps; step++) {
		struct stepped_event *event =
			step->event < 0 ? NULL : &stepper->events[step->event];
		uint64_t again;

		if (!event || (step->event == own && own == leader))
			continue;
		if (step->event == own) {
			again = MIN(step->value, event->read_ahead);
			event->has_sampled = true;
			event->read_ahead -= again;
			step->value -= again;
		} else if (own != leader || event->has_sampled) {
			step->value = 0;
		} else {
			event->read_ahead += step->value;
		}
	}
}

/* perf's files have all values as they stood at each sample, so their events are never apart. */
static void find_leader(struct stepper *stepper, struct replay_record *out)
{
	const struct header_event *events = out->file->header->events;
	const struct step *end = stepper->steps + out->nr_steps;
	int own = out->record->event, first = -1;

	for (const struct step *step = stepper->steps; first < 0 && step < end; step++)
		if (step->event >= 0 && events[step->event].attr.sample_period)
			first = step->event;
	out->apart = first >= 0 && events[own].attr.sample_period;
	if (out->apart && out->file->chosen->recorded)
		count_once(stepper, out, first);
	for (const struct step *step = stepper->steps; step < end; step++)
		if (step->event >= 0 && step->event != own && step->value)
			out->apart &= !events[step->event].attr.sample_period;
	out->leader = out->apart ? first : own;
}

/* As perf stat does, by the times so far. A task's counter on one of many CPUs has none. */
static double scale_by_times(struct stepper *stepper, const struct replay_record *out)
{
	const struct header *header = out->file->header;
	bool of_tasks = attr__follows_tasks(&header->events[out->record->event].attr);
	bool ours = out->file->chosen->ours, counters = false;
	int first = out->steps[0].event;
	struct stepped_event *group = first < 0 ? NULL : &stepper->events[first];
	uint64_t missed;

	for (const struct step *step = out->steps; step < out->steps + out->nr_steps; step++)
		counters |=
			step->event >= 0 && attr__needs_counter(&header->events[step->event].attr);
	if (!group || !counters ||
	    (of_tasks && (ours ? group->of_some_cores : header->events[first].nr_ids > 1)))
		return 1;
	group->enabled += out->enabled;
	group->running += out->running;
	missed = group->enabled - MIN(group->running, group->enabled);
	if (!group->running || (double)missed < LEAST_MISSED * (double)group->enabled ||
	    (of_tasks && ours &&
	     (missed < LEAST_TIME_MISSED_BY_TASKS ||
	      (double)missed < LEAST_MISSED_BY_TASKS * (double)group->enabled)))
		return 1;
	return (double)group->enabled / (double)group->running;
}

int stepper__take(struct stepper *stepper, const struct filter *filter, struct replay_record *out)
{
	const struct sample *sample = out->sample;
	int event = out->record->event;
	double scale;

	out->steps = stepper->steps;
	out->nr_steps = MAX(sample->nr_values, 1);
	stepper->steps[0] = (struct step){ event, sample->id, .value = sample->period };
	if (learn_events(stepper, filter, out->file->header) || take_values(stepper, out))
		return -ENOMEM;
	find_leader(stepper, out);
	out->unsampled = out->file->chosen->ours && !sample->ip &&
			 !(out->record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
	scale = sample->time_enabled ? scale_by_times(stepper, out) : 1;

	for (struct step *step = stepper->steps; step < stepper->steps + out->nr_steps; step++) {
		const struct stepped_event *known =
			step->event < 0 ? NULL : &stepper->events[step->event];

		/* The leader's sample is one of its members' too, though they may have no step. */
		step->selected =
			known && known->wanted && (out->leader == event || step->event == event);
		step->scale = scale;
		if (known && known->noted_share > 0)
			step->scale =
				known->noted_share > 1 - LEAST_MISSED ? 1 : 1 / known->noted_share;
	}
	return 0;
}

void stepper__release(struct stepper *stepper)
{
	free(TAKE_PTR(stepper->events));
	stepper->nr_events = 0;
}
