// SPDX-License-Identifier: GPL-2.0-only
#include "profile/profile.h"

#include "profile/frames.h"
#include "profile/quality.h"
#include "profile/timeline.h"
#include "query/events.h"
#include "query/hybrid.h"

#define MAX_PROBLEMS_TOLD 5

struct profile_tables {
	struct interner texts, stacks;
};

/* What makes a stack distinct. It has no padding, and ends after its last frame. */
struct stack_key {
	const char *comm, *host, *cgroup, *pmu;
	int32_t pid;
	uint32_t frames[MAX_STACK_DEPTH];
};

/* The profile's copy of a string of the replay's, which is mostly the same as the last. */
struct last_text {
	const char *theirs, *ours;
};

/* On a hybrid CPU, --event may ask for all core PMUs' events as one, for one alone, or both. */
enum {
	JOINED,
	ALONE,
	NR_WAYS
};

struct event_use {
	int members[NR_WAYS]; /* or -1 */
	const char *pmu;
};

struct builder {
	struct profile *profile;
	const struct selection *selection;
	unsigned int flags;
	struct framer *framer;
	struct quality_meter meter;
	size_t stack_room; /* of each member's weights */
	struct stack_key key;
	struct last_text comm, cgroup;

	/* One for each event of the file in hand. */
	struct event_use *uses;
	size_t nr_events;
};

static const char *keep_text(struct builder *builder, struct last_text *last, const char *text)
{
	if (last->theirs != text)
		*last = (struct last_text){ text, interner__text(&builder->profile->tables->texts,
								 text) };
	return last->ours;
}

static int add_member(struct builder *builder, const struct perf_event_attr *attr, const char *name,
		      uint32_t cores, size_t turn)
{
	bool is_time =
		attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						     attr->config == PERF_COUNT_SW_TASK_CLOCK);
	struct profile *profile = builder->profile;
	struct profile_member *member;

	for (size_t i = 0; i < profile->nr_members; i++)
		if (profile->members[i].name == name)
			return i;
	member = ARRAY_APPEND(profile->members, profile->nr_members);
	if (!member)
		return -ENOMEM;
	member->name = name;
	member->unit = is_time ? "nanoseconds" : "count";
	member->leader = profile->nr_members - 1;
	member->cores = cores;
	member->turn = turn;
	member->weights = calloc(builder->stack_room, sizeof(*member->weights));
	return member->weights ? (int)member->leader : -ENOMEM;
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

	*use = (struct event_use){ { -1, -1 }, builder->flags & PROFILE_BY_PMU ? event->pmu : "" };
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

/* All at once, so that members come in the order of the header and not of their first samples. */
static int learn_events(struct builder *builder, const struct header *header)
{
	autofree struct joined_event *events = NULL;

	if (builder->nr_events == header->nr_events)
		return 0;
	events = hybrid__join(header, &builder->profile->tables->texts);
	while (builder->nr_events < header->nr_events) {
		size_t event = builder->nr_events;
		struct event_use *use = ARRAY_APPEND(builder->uses, builder->nr_events);

		if (!events || !use ||
		    learn_event(builder, &header->events[event].attr, events, event, use))
			return -ENOMEM;
	}
	return 0;
}

static int grow_weights(struct builder *builder)
{
	size_t room = builder->stack_room;

	for (size_t i = 0; i < builder->profile->nr_members; i++) {
		struct profile_member *member = &builder->profile->members[i];
		uint64_t *weights = reallocarray(member->weights, 2 * room, sizeof(*weights));

		if (!weights)
			return -ENOMEM;
		memset(weights + room, 0, room * sizeof(*weights));
		member->weights = weights;
	}
	builder->stack_room = 2 * room;
	return 0;
}

static int find_stack(struct builder *builder, const struct replay_record *record, size_t *index)
{
	struct profile *profile = builder->profile;
	struct stack_key *key = &builder->key;
	const struct stack_key *kept;
	struct profile_stack *stack;
	int depth = framer__stack(builder->framer, record, builder->flags & PROFILE_LEAF_ONLY,
				  key->frames);

	key->comm = keep_text(builder, &builder->comm, record->comm);
	key->cgroup =
		keep_text(builder, &builder->cgroup,
			  builder->flags & PROFILE_BY_CGROUP ? record->cgroup ?: UNKNOWN_NAME : "");
	key->pmu = builder->uses[record->record->event].pmu;
	key->pid = builder->flags & PROFILE_BY_PID ? record->sample->pid : 0;
	if (depth < 0 || !key->comm || !key->cgroup)
		return -ENOMEM;
	kept = interner__add(&profile->tables->stacks, key,
			     offsetof(struct stack_key, frames) + depth * sizeof(*key->frames),
			     index);
	if (!kept || *index < profile->nr_stacks)
		return kept ? 0 : -ENOMEM;

	stack = ARRAY_APPEND(profile->stacks, profile->nr_stacks);
	if (!stack)
		return -ENOMEM;
	*stack = (struct profile_stack){ key->comm, key->host, key->cgroup,  key->pmu,
					 key->pid,  depth,     kept->frames, 0 };
	return profile->nr_stacks > builder->stack_room ? grow_weights(builder) : 0;
}

static void add_steps(struct builder *builder, const struct replay_record *record, size_t way,
		      size_t stack, size_t slot)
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
		member->samples += record->in_range;
		member->total += step->value;
		member->weights[stack] += step->value;
		if (record->spread)
			timeline__spread(builder->profile, member - builder->profile->members,
					 step->value, record->spread, record->file->asked);
		else
			member->timeline[slot] += step->value;
	}
}

static int add_sample(struct builder *builder, const struct replay_record *record)
{
	struct profile *profile = builder->profile;
	size_t stack, slot = 0;

	if (learn_events(builder, record->file->header) || find_stack(builder, record, &stack))
		return -ENOMEM;
	profile->samples += record->in_range;
	profile->stacks[stack].samples += record->in_range;
	/* Slots may move until all of its time has one. */
	if (record->spread)
		timeline__slot(profile, MAX(spread__extent(record->spread).since,
					    record->file->asked->since));
	slot = timeline__slot(profile, record->wall);
	profile->timeline.slots[slot].samples += record->in_range;

	for (size_t way = 0; way < NR_WAYS; way++)
		add_steps(builder, record, way, stack, slot);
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
	builder->key.host =
		interner__text(&profile->tables->texts,
			       builder->flags & PROFILE_BY_HOST ? file->chosen->host : "");
	if (!builder->key.host ||
	    (*file->chosen->host && strings__add(&profile->hosts, file->chosen->host) < 0))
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

	return quality_meter__end_file(&builder->meter, file, &builder->selection->query->range,
				       err);
}

/* Puts members in the order that --event gave, and drops those that no sample carried. */
static int arrange_members(struct profile *profile, const struct strings *named)
{
	struct profile_member *old = profile->members;
	autofree size_t *places = calloc(profile->nr_members + 1, sizeof(*places)); /* from 1 */
	size_t count = profile->nr_members, kept = 0;
	struct profile_member *new = calloc(count + 1, sizeof(*new));

	if (!places || !new) {
		free(new);
		return -ENOMEM;
	}
	for (size_t turn = 0; turn < MAX(named->count, 1); turn++) {
		for (size_t i = 0; i < count; i++) {
			if (places[i] ||
			    !(named->count ? old[i].turn == turn : old[i].samples || old[i].total))
				continue;
			new[kept++] = old[i];
			places[i] = kept;
			old[i].weights = NULL;
		}
	}
	for (size_t i = 0; i < kept; i++)
		new[i].leader = places[new[i].leader] ? places[new[i].leader] - 1 : i;
	for (size_t i = 0; i < count; i++)
		free(old[i].weights);
	free(old);
	profile->members = new;
	profile->nr_members = kept;
	return 0;
}

static void tell_problems(const struct selection *selection, const struct symbols *symbols,
			  size_t known)
{
	size_t count;
	const struct symbols_problem *problems = symbols__problems(symbols, &count);

	for (size_t i = known; i < MIN(count, known + MAX_PROBLEMS_TOLD); i++)
		selection__notice(selection, "%s %s: %s",
				  problems[i].has_names ? "the names of" : "no function names for",
				  problems[i].path, problems[i].reason);
	if (count > known + MAX_PROBLEMS_TOLD)
		selection__notice(selection, "no function names for %zu more binaries",
				  count - known - MAX_PROBLEMS_TOLD);
}

static int build(struct builder *builder, struct symbols *symbols, struct error *err)
{
	static const struct replay_ops ops = { begin_file, take_record, end_file };
	const struct selection *selection = builder->selection;
	struct profile *profile = builder->profile;
	size_t known_problems;
	int ret;

	for (size_t i = 0; i < selection->debug_dirs.count; i++)
		if (symbols__add_directory(symbols, selection->debug_dirs.items[i]))
			return error__oom(err);
	builder->framer = framer__new(profile, &profile->tables->texts, symbols);
	if (!builder->framer)
		return error__oom(err);
	symbols__problems(symbols, &known_problems);

	ret = replay__run(selection, &ops, builder, err);
	if (ret && (ret != -ENODATA || !(builder->flags & PROFILE_MAY_BE_EMPTY)))
		return ret;
	quality_meter__finish(&builder->meter, selection);
	tell_problems(selection, symbols, known_problems);
	return arrange_members(profile, &selection->query->filter.events) ? error__oom(err) : 0;
}

int profile__build(const struct selection *selection, unsigned int flags, struct profile **out,
		   struct error *err)
{
	CLEANUP(profile__free) struct profile *profile = calloc(1, sizeof(*profile));
	struct symbols *shared = selection->query->symbols;
	CLEANUP(symbols__free) struct symbols *own = shared ? NULL : symbols__new();
	autofree struct builder *builder = calloc(1, sizeof(*builder));
	int ret;

	if (!profile || !builder || !(shared ?: own))
		return error__oom(err);
	profile->tables = calloc(1, sizeof(*profile->tables));
	if (!profile->tables)
		return error__oom(err);
	profile->has_clock = true;
	builder->profile = builder->meter.profile = profile;
	builder->selection = selection;
	builder->flags = flags;
	builder->stack_room = 64;

	ret = build(builder, shared ?: own, err);
	framer__free(builder->framer);
	quality_meter__release(&builder->meter);
	free(builder->uses);
	if (!ret)
		*out = TAKE_PTR(profile);
	return ret;
}

void profile__free(struct profile *profile)
{
	if (!profile)
		return;
	for (size_t i = 0; i < profile->nr_members; i++)
		free(profile->members[i].weights);
	free(profile->members);
	free(profile->frames);
	free(profile->stacks);
	strings__release(&profile->hosts);
	strings__release(&profile->fallbacks);
	if (profile->tables) {
		interner__release(&profile->tables->texts);
		interner__release(&profile->tables->stacks);
	}
	free(profile->tables);
	free(profile);
}

int profile__find_member(const struct profile *profile, const char *name)
{
	int found = -1;

	for (size_t i = 0; i < profile->nr_members; i++) {
		if (!strcmp(profile->members[i].name, name))
			return i;
		if (found < 0 && event__is_named(profile->members[i].name, name))
			found = i;
	}
	return found;
}
