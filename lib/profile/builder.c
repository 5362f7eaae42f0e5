// SPDX-License-Identifier: GPL-2.0-only
#include "profile/builder.h"

#include "base/labels.h"
#include "profile/frames.h"
#include "profile/meter.h"
#include "profile/wait_kind.h"
#include "query/events.h"
#include "query/hybrid.h"

/* On a hybrid CPU, --event may ask for all core PMUs' events as one, for one alone, or both. Any
 * may also be a part of wall. */
enum {
	JOINED,
	ALONE,
	AS_WALL,
	NR_WAYS
};

struct event_use {
	int members[NR_WAYS]; /* or -1 */
	const char *pmu, *name;
	bool off_cpu;
};

struct builder {
	struct profile *profile;
	const struct selection *selection;
	unsigned int flags;
	struct framer *framer;
	struct quality_meter meter;
	struct interner texts;
	uint32_t frames[MAX_STACK_DEPTH];
	struct wait_classifier classifier;
	bool picks_waits;   /* by their kind */
	const char *labels; /* of the sample in hand, if they are needed */

	/* Keys as the replay's strings make them, and in the same order the profile's own. */
	struct profile_key last_key;
	struct interner raw_keys;
	const struct profile_key **keys, *key;
	size_t nr_keys;

	/* One for each event of the file in hand. */
	struct event_use *uses;
	size_t nr_events;
};

static int add_member(struct builder *builder, const struct perf_event_attr *attr, const char *name,
		      uint32_t cores, size_t turn)
{
	bool is_time = attr__is_cpu_time(attr) || !strcmp(name, OFF_CPU_EVENT);
	struct profile *profile = builder->profile;
	int known = profile->nr_members;
	int index = profile__member(profile, name, is_time ? "nanoseconds" : "count");

	if (index == known) {
		profile->members[index].cores = cores;
		profile->members[index].turn = turn;
	}
	return index;
}

static bool names_all(const struct joined_event *events, size_t index, const char *name)
{
	size_t i = index;

	do {
		if (!event__is_named(events[i].label, name))
			return false;
		i = events[i].next;
	} while (i != index);
	return true;
}

static int learn_event(struct builder *builder, const struct perf_event_attr *attr,
		       const struct joined_event *events, size_t index, struct event_use *use)
{
	const struct strings *named = &builder->selection->query->filter.events;
	const struct joined_event *event = &events[index];

	*use = (struct event_use){
		{ -1, -1, -1 }, event->pmu, event->name, !strcmp(event->name, OFF_CPU_EVENT)
	};
	for (size_t turn = 0; turn < MAX(named->count, 1); turn++) {
		bool joined = !named->count || names_all(events, index, named->items[turn]);
		int *member = &use->members[joined ? JOINED : ALONE];

		if (*member >= 0 || !(joined || event__is_named(event->label, named->items[turn])))
			continue;
		*member = joined ? add_member(builder, attr, event->name, event->cores, turn) :
				   add_member(builder, attr, event->label, event->own_cores, turn);
		if (*member < 0)
			return -ENOMEM;
	}
	return 0;
}

static int learn_wall(struct builder *builder, const struct header *header)
{
	const struct strings *named = &builder->selection->query->filter.events;
	static const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
						      .config = PERF_COUNT_SW_CPU_CLOCK };
	size_t turn = 0;

	while (turn < named->count && !event__is_named(WALL_EVENT, named->items[turn]))
		turn++;
	for (size_t i = 0; (!named->count || turn < named->count) && i < header->nr_events; i++) {
		int *member = &builder->uses[i].members[AS_WALL];

		if (header__is_part_of_wall(header, i) &&
		    (*member = add_member(builder, &clock, WALL_EVENT, 0, turn)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* All at once, so that members come in the order of the header and not of their first samples. */
static int learn_events(struct builder *builder, const struct header *header)
{
	autofree struct joined_event *events = NULL;

	if (builder->nr_events == header->nr_events)
		return 0;
	events = hybrid__join(header, &builder->texts);
	while (builder->nr_events < header->nr_events) {
		size_t event = builder->nr_events;
		struct event_use *use = ARRAY_APPEND(builder->uses, builder->nr_events);

		if (!events || !use ||
		    learn_event(builder, &header->events[event].attr, events, event, use))
			return -ENOMEM;
	}
	return learn_wall(builder, header);
}

static int find_key(struct builder *builder, const struct replay_record *record)
{
	const struct event_use *use = &builder->uses[record->record->event];
	unsigned int flags = builder->flags;
	const struct profile_key raw = {
		.comm = flags & PROFILE_BY_COMM ? record->comm : NULL,
		.host = flags & PROFILE_BY_HOST ? record->file->chosen->host : NULL,
		.cgroup = flags & PROFILE_BY_CGROUP ? record->cgroup ?: UNKNOWN_NAME : NULL,
		.pmu = flags & PROFILE_BY_PMU ? use->pmu : NULL,
		.labels = flags & PROFILE_BY_LABELS ? builder->labels : "",
		.group = flags & PROFILE_BY_GROUP ? use->name : NULL,
		.slot = record->slot,
		.pid = flags & PROFILE_BY_PID ? record->sample->pid : 0,
		.tid = flags & PROFILE_BY_TID ? record->sample->tid : 0,
	};
	size_t number;

	if (builder->key && !memcmp(&raw, &builder->last_key, sizeof(raw)))
		return 0;
	if (!interner__add(&builder->raw_keys, &raw, sizeof(raw), &number))
		return -ENOMEM;
	if (number == builder->nr_keys) {
		if (!ARRAY_APPEND(builder->keys, builder->nr_keys))
			return -ENOMEM;
		builder->keys[number] = profile__key(builder->profile, &raw);
	}
	builder->last_key = raw;
	builder->key = builder->keys[number];
	return builder->key ? 0 : -ENOMEM;
}

/* wait is the name of its kind, or NULL for a sample that is no wait. */
static int find_labels(struct builder *builder, const struct replay_record *record,
		       const char *wait)
{
	autobuf struct buf set = { 0 };

	if (!(builder->flags & PROFILE_BY_LABELS) && !builder->picks_waits)
		return 0;
	builder->labels = replay__labels(record);
	if (builder->labels && wait) {
		buf__printf(&set, "%s", builder->labels);
		labels__set(&set, WAIT_LABEL, wait);
		builder->labels =
			set.failed ? NULL : interner__text(&builder->texts, labels__text(&set));
	}
	return builder->labels ? 0 : -ENOMEM;
}

/* Gives the stack's depth, 0 if --function or the kind of wait leaves it out, or -ENOMEM. */
static int find_frames(struct builder *builder, const struct replay_record *record)
{
	const struct filter *filter = &builder->selection->query->filter;
	bool leaf_only = builder->flags & PROFILE_LEAF_ONLY;
	bool is_wait = builder->uses[record->record->event].off_cpu;
	int depth =
		framer__stack(builder->framer, record,
			      leaf_only && !filter->functions.count && !is_wait, builder->frames);
	int kind = 0, passes = 1;

	if (depth >= 0 && is_wait)
		kind = wait_classifier__classify(&builder->classifier, builder->profile,
						 record->sample, builder->frames, &depth);
	if (depth < 0 || kind < 0 ||
	    find_labels(builder, record, is_wait ? wait_names[kind] : NULL))
		return -ENOMEM;
	if (builder->picks_waits && !filter__has_labels(filter, builder->labels))
		return 0;
	if (filter->functions.count)
		passes = profile__passes(builder->profile, filter, builder->frames, depth);
	return passes <= 0 || leaf_only ? passes : depth;
}

static void add_steps(struct builder *builder, const struct replay_record *record, size_t way,
		      size_t stack)
{
	int leader = builder->uses[record->record->event].members[way];

	for (const struct step *step = record->steps; step < record->steps + record->nr_steps;
	     step++) {
		struct profile_member *member;

		if (!step->selected || builder->uses[step->event].members[way] < 0)
			continue;
		member = &builder->profile->members[builder->uses[step->event].members[way]];
		if (!member->samples && leader >= 0)
			member->leader = leader;
		profile__add_weight(builder->profile, stack, member - builder->profile->members,
				    step->value, record->in_range);
	}
}

static int add_sample(struct builder *builder, const struct replay_record *record)
{
	struct profile *profile = builder->profile;
	int depth = learn_events(builder, record->file->header) ?: find_frames(builder, record),
	    stack;

	if (depth <= 0)
		return depth;
	if (find_key(builder, record))
		return -ENOMEM;
	if (framer__count(builder->framer, record))
		return -ENOMEM;
	stack = profile__stack(profile, builder->key, builder->frames, depth);
	if (stack < 0)
		return stack;
	profile__add_samples(profile, stack, record->in_range);
	/* The time of a CPU that has nothing to run is no thread's. */
	for (size_t way = 0; way < NR_WAYS; way++)
		if (way != AS_WALL || record->sample->pid)
			add_steps(builder, record, way, stack);
	return 0;
}

static int begin_file(void *context, const struct replay_file *file, struct error *err)
{
	struct builder *builder = context;
	struct profile *profile = builder->profile;

	free(TAKE_PTR(builder->uses));
	builder->nr_events = 0;
	profile->nr_files += !file->chosen->later_part;
	profile->has_clock &= file->chosen->has_clock;
	if (*file->chosen->host && strings__add(&profile->hosts, file->chosen->host) < 0)
		return error__oom(err);
	return 0;
}

static int take_record(void *context, const struct replay_record *record, struct error *err)
{
	struct builder *builder = context;

	if (record->selected && add_sample(builder, record))
		return error__oom(err);
	return quality_meter__take(&builder->meter, record, err);
}

static int end_file(void *context, const struct replay_file *file, struct error *err)
{
	struct builder *builder = context;

	return quality_meter__end_file(&builder->meter, file, err);
}

const struct replay_ops builder_ops = { begin_file, take_record, end_file };

struct builder *builder__new(struct profile *profile, const struct selection *selection,
			     unsigned int flags, struct shared_symbols *symbols)
{
	struct builder *builder = calloc(1, sizeof(*builder));

	if (!builder || !(builder->framer = framer__new(profile, symbols, flags))) {
		free(builder);
		return NULL;
	}
	builder->profile = builder->meter.profile = profile;
	builder->selection = selection;
	builder->flags = flags;
	builder->picks_waits = filter__asks_for_waits(&selection->query->filter);
	return builder;
}

const struct strings *builder__without_lines(const struct builder *builder)
{
	return framer__without_lines(builder->framer);
}

void builder__free(struct builder *builder)
{
	if (!builder)
		return;
	framer__free(builder->framer);
	wait_classifier__release(&builder->classifier);
	interner__release(&builder->texts);
	interner__release(&builder->raw_keys);
	free(builder->keys);
	free(builder->uses);
	free(builder);
}
