// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/weigher.h"

#include "analyze/query/events.h"
#include "analyze/query/hybrid.h"
#include "analyze/query/waits.h"
#include "perfdata/cycle_time.h"

#define SCALED_NOTE                                                                               \
	"multiplexed: the group of %s took turns on the PMU, so its counts are scaled up to the " \
	"whole time, and may be skewed between tasks that shared a CPU"

static int add_member(struct weigher *weigher, const struct perf_event_attr *attr, const char *name,
		      uint32_t cores, size_t turn)
{
	bool is_time = attr__is_cpu_time(attr) || !strcmp(name, OFF_CPU_EVENT);
	bool is_bytes = !strcmp(name, ALLOCATED_EVENT) || !strcmp(name, HELD_EVENT);
	struct profile *profile = weigher->profile;
	int known = profile->nr_members;
	int index = profile__member(profile, name,
				    is_time  ? "nanoseconds" :
				    is_bytes ? "bytes" :
					       "count");

	if (index == known) {
		profile->members[index].cores = cores;
		profile->members[index].turn = turn;
	}
	if (index >= 0)
		profile->members[index].levels &= (attr->exclude_user ? 0 : LEVEL_USER) |
						  (attr->exclude_kernel ? 0 : LEVEL_KERNEL);
	return index;
}

static bool names_all(const struct joined_event *events, size_t index, const char *name)
{
	size_t i = index;

	do {
		if (!event__is_named(events[i].unique, name))
			return false;
		i = events[i].next;
	} while (i != index);
	return true;
}

static int learn_event(struct weigher *weigher, const struct perf_event_attr *attr,
		       const struct joined_event *events, size_t index, struct event_use *use)
{
	const struct strings *named = weigher->named;
	const struct joined_event *event = &events[index];

	*use = (struct event_use){ { -1, -1, -1 },
				   { -1, -1, -1 },
				   event->pmu,
				   event->name,
				   .off_cpu = !strcmp(event->name, OFF_CPU_EVENT),
				   .memory = !strcmp(event->name, ALLOCATED_EVENT) ||
					     !strcmp(event->name, HELD_EVENT) };
	for (size_t turn = 0; turn < MAX(named->count, 1); turn++) {
		bool joined = !named->count || names_all(events, index, named->items[turn]);
		int *member = &use->members[joined ? JOINED : ALONE];

		if (*member >= 0 || !(joined || event__is_named(event->unique, named->items[turn])))
			continue;
		*member = joined ? add_member(weigher, attr, event->name, event->cores, turn) :
				   add_member(weigher, attr, event->unique, event->own_cores, turn);
		if (*member < 0)
			return -ENOMEM;
	}
	return 0;
}

static int learn_wall(struct weigher *weigher, const struct header *header)
{
	const struct strings *named = weigher->named;
	static const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
						      .config = PERF_COUNT_SW_CPU_CLOCK };
	size_t turn = 0;

	while (turn < named->count && !event__is_named(WALL_EVENT, named->items[turn]))
		turn++;
	for (size_t i = 0; (!named->count || turn < named->count) && i < header->nr_events; i++) {
		int *member = &weigher->uses[i].members[AS_WALL];

		if (header__is_part_of_wall(header, i) &&
		    (*member = add_member(weigher, &clock, WALL_EVENT, 0, turn)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* names holds pointers to texts. */
static void add_name(struct buf *names, const char *name)
{
	for (size_t at = 0; at < names->size; at += sizeof(name))
		if (!strcmp(*(const char **)(names->data + at), name))
			return;
	buf__add(names, &name, sizeof(name));
}

/* An event that --event leaves out was counted all the same. */
static void add_names(const struct weigher *weigher, int event, struct buf *names)
{
	const struct event_use *use = &weigher->uses[event];

	add_name(names, use->name);
	for (size_t way = ALONE; way < NR_WAYS; way++)
		if (use->members[way] >= 0)
			add_name(names, weigher->profile->members[use->members[way]].name);
}

static const char *find_set(struct weigher *weigher, const struct buf *names, bool of_file)
{
	const struct event_set *set = profile__event_set(weigher->profile, names, of_file);

	return set ? set->id : NULL;
}

static void count_samples(struct weigher *weigher)
{
	if (weigher->events)
		profile__find_set(weigher->profile, weigher->events)->samples +=
			TAKE(weigher->samples, 0);
}

/* CPUs differ in their formulas for the same events, so a file's set says which are its own. */
static int learn_metrics(struct weigher *weigher, const struct header *header, struct buf *names)
{
	size_t count = 0;

	for (const char *word = NULL; (word = header__next_word(header, word));) {
		const char *note, *id;

		if (strncmp(word, METRIC_NOTE, strlen(METRIC_NOTE)) != 0 || count++ > MAX_METRICS)
			continue;
		note = word + strlen(METRIC_NOTE);
		id = interner__text(weigher->texts, METRIC_ID(note));
		if (!id || profile__define_metric(weigher->profile, note))
			return -ENOMEM;
		add_name(names, id);
	}
	return 0;
}

static int learn_file(struct weigher *weigher, const struct header *header)
{
	autobuf struct buf names = { 0 };
	bool has_clock = false;

	weigher->timed = NULL;
	for (size_t i = 0; i < header->nr_events; i++) {
		if (!event__is_dummy(&header->events[i].attr))
			add_names(weigher, (int)i, &names);
		has_clock |= attr__is_cpu_time(&header->events[i].attr);
		if (!weigher->timed && event__is_cycles(weigher->uses[i].name))
			weigher->timed = weigher->uses[i].name;
	}
	weigher->timed = has_clock ? NULL : weigher->timed;
	if (learn_metrics(weigher, header, &names))
		return -ENOMEM;
	count_samples(weigher);
	weigher->events = find_set(weigher, &names, true);
	return weigher->events ? 0 : -ENOMEM;
}

/* All at once, so that members come in the order of the header and not of their first samples. */
static int learn_events(struct weigher *weigher, const struct header *header)
{
	autofree struct joined_event *events = hybrid__join(header, weigher->texts);

	while (weigher->nr_events < header->nr_events) {
		size_t event = weigher->nr_events;
		struct event_use *use = ARRAY_APPEND(weigher->uses, weigher->nr_events);

		if (!events || !use ||
		    learn_event(weigher, &header->events[event].attr, events, event, use))
			return -ENOMEM;
	}
	return learn_wall(weigher, header) ?: learn_file(weigher, header);
}

int weigher__meet(struct weigher *weigher, const struct replay_record *record)
{
	if (weigher->nr_events != record->file->header->nr_events &&
	    learn_events(weigher, record->file->header))
		return -ENOMEM;
	weigher->samples += record->in_range && !replay_record__is_members(record);
	return 0;
}

static int add_hidden(struct weigher *weigher, const char *name, const char *unit,
		      struct buf *names)
{
	int member = profile__member(weigher->profile, name, unit);

	names->failed |= member < 0;
	if (member >= 0)
		add_name(names, weigher->profile->members[member].name);
	return member;
}

static void add_hidden_names(struct weigher *weigher, const struct replay_record *record, int event,
			     struct buf *names)
{
	bool samples = record->apart && event != record->leader &&
		       record->file->header->events[event].attr.sample_period;
	struct event_use *use = &weigher->uses[event];
	char name[EVENT_TEXT_MAX + sizeof(SAMPLES_OF)];

	for (size_t way = 0; samples && way < NR_WAYS; way++) {
		if (use->members[way] < 0)
			continue;
		snprintf(name, sizeof(name), SAMPLES_OF,
			 weigher->profile->members[use->members[way]].name);
		use->own_samples[way] = add_hidden(weigher, name, "count", names);
	}
	if (use->name == weigher->timed) {
		snprintf(name, sizeof(name), TIME_OF, use->name);
		weigher->time_member = add_hidden(weigher, name, "nanoseconds", names);
	}
}

const char *weigher__group(struct weigher *weigher, const struct replay_record *record)
{
	const char **id = &weigher->uses[record->record->event].groups[record->apart];
	const struct step *end = record->steps + record->nr_steps;
	autobuf struct buf names = { 0 };

	if (*id)
		return *id;
	add_names(weigher, record->leader, &names);
	for (const struct step *step = record->steps; step < end; step++)
		if (step->event >= 0)
			add_names(weigher, step->event, &names);
	for (const struct step *step = record->steps; step < end; step++)
		if (step->event >= 0)
			add_hidden_names(weigher, record, step->event, &names);
	return *id = find_set(weigher, &names, false);
}

static void add_step(struct weigher *weigher, const struct replay_record *record,
		     const struct step *step, size_t stack)
{
	const struct event_use *use = &weigher->uses[step->event];
	bool own = step->event == record->record->event;
	struct profile *profile = weigher->profile;

	for (size_t way = 0; way < NR_WAYS; way++) {
		int member = use->members[way],
		    counter = record->apart ? use->own_samples[way] : -1;

		/* The time of a CPU that has nothing to run is no thread's. */
		if (member < 0 || (way == AS_WALL && !record->sample->pid))
			continue;
		profile->members[member].read |= !own && counter < 0;
		profile__add_weight(profile, stack, member, step__scaled(step),
				    record->in_range && !replay_record__is_members(record));
		if (own && counter >= 0)
			profile__add_weight(profile, stack, counter, record->in_range, 0);
	}
}

static int tell_scaled(struct weigher *weigher, const struct event_use *use)
{
	char text[EVENT_TEXT_MAX + sizeof(SCALED_NOTE)];

	snprintf(text, sizeof(text), SCALED_NOTE, use->name);
	return MIN(strings__add(&weigher->profile->fallbacks, text), 0);
}

/* In nanoseconds; or gives -ENOMEM. */
static int64_t time_of_cycles(struct weigher *weigher, const struct replay_record *record,
			      const struct step *step)
{
	const struct header_event *events = record->file->header->events;
	const struct sample *sample = record->sample;
	struct cycle_step cycles = { (double)step->value,
				     (double)record->running,
				     step->scale,
				     sample->time,
				     .of_tasks = attr__follows_tasks(
					     &events[record->record->event].attr),
				     .unsampled = record->unsampled };
	int32_t lane = cycles.of_tasks ? sample->tid : sample->cpu;
	uint64_t *last = numbers__get(&weigher->last_times, &lane, sizeof(lane));

	if (!last)
		return -ENOMEM;
	if (!record->unsampled)
		cycles.last_time = TAKE(*last, sample->time);
	return (int64_t)cycle_time__estimate(&events[step->event].attr, &cycles, &weigher->speed);
}

int weigher__add(struct weigher *weigher, const struct replay_record *record, size_t stack)
{
	struct event_use *leader = &weigher->uses[record->leader];

	if (!replay_record__is_members(record))
		profile__add_samples(weigher->profile, stack, record->in_range);
	for (const struct step *step = record->steps; step < record->steps + record->nr_steps;
	     step++) {
		int64_t time;

		if (!step->selected)
			continue;
		add_step(weigher, record, step, stack);
		if (step->scale > 1 && !TAKE(leader->told_scaled, true) &&
		    tell_scaled(weigher, leader))
			return -ENOMEM;
		if (weigher->uses[step->event].name != weigher->timed || !step->value)
			continue;
		time = time_of_cycles(weigher, record, step);
		if (time < 0)
			return -ENOMEM;
		profile__add_weight(weigher->profile, stack, weigher->time_member, time, 0);
	}
	return 0;
}

void weigher__end_file(struct weigher *weigher)
{
	count_samples(weigher);
	free(TAKE_PTR(weigher->uses));
	weigher->nr_events = 0;
	weigher->events = NULL;
	numbers__clear(&weigher->last_times);
	weigher->speed = 0;
}
