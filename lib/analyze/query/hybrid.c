// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/hybrid.h"

#include "analyze/query/events.h"

/* Core PMUs past this many stay apart. Real CPUs have up to four. */
#define MAX_CORE_PMUS 16

struct pmu_work {
	const char *stem;    /* the name without a PMU or a number */
	const char *meaning; /* equal for events that count the same thing */
	size_t first;	     /* of those that it is one with */
};

struct joiner {
	const struct header *header;
	struct interner *texts;
	struct joined_event *events;
	struct pmu_work *work;
	const char *cores[MAX_CORE_PMUS];
	size_t nr_cores;
};

static uint32_t core_bit(struct joiner *joiner, const char *pmu)
{
	size_t i = 0;

	while (i < joiner->nr_cores && joiner->cores[i] != pmu)
		i++;
	if (i == joiner->nr_cores && i < MAX_CORE_PMUS)
		joiner->cores[joiner->nr_cores++] = pmu;
	return i < MAX_CORE_PMUS ? UINT32_C(1) << i : 0;
}

static const char *plain_pmu(const struct header *header, uint32_t type)
{
	static const char *const fixed[] = { "cpu", "software", "tracepoint",
					     "cpu", "cpu",	"breakpoint" };

	return header__pmu_name(header, type) ?: type < ARRAY_SIZE(fixed) ? fixed[type] : "";
}

static bool describe(struct joiner *joiner, size_t index)
{
	const struct header *header = joiner->header;
	const struct perf_event_attr *attr = &header->events[index].attr;
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	/* A generic event names its PMU in the upper half of config. */
	uint32_t chosen = generic ? attr->config >> 32 : 0;
	struct joined_event *event = &joiner->events[index];
	struct pmu_work *work = &joiner->work[index];
	char text[EVENT_TEXT_MAX];
	struct event_parts parts;
	const char *pmu;

	event->name = event->unique =
		interner__text(joiner->texts, event__unique_name(text, header, index));
	event__split(text, &parts);
	pmu = pmu_name__is_core(parts.pmu) ? parts.pmu : plain_pmu(header, chosen ?: attr->type);
	if (chosen && !header__pmu_name(header, chosen) && pmu != parts.pmu) {
		snprintf(text, sizeof(text), "type-%u", chosen);
		pmu = text;
	}
	event->pmu = interner__text(joiner->texts, pmu);
	if (!event->unique || !event->pmu)
		return false;
	if (chosen || pmu_name__is_core(pmu))
		event->own_cores = core_bit(joiner, event->pmu);

	if (chosen && header->events[index].name_made_up)
		snprintf(parts.terms, sizeof(parts.terms), "type=%u,config=%#x", attr->type,
			 (uint32_t)attr->config);
	if (event->own_cores && (header->events[index].name_made_up || *parts.event))
		*parts.pmu = '\0';
	work->stem = interner__text(joiner->texts, event_parts__stem(&parts, text));
	work->meaning = interner__text(joiner->texts, event_parts__meaning(&parts, text));
	work->first = event->next = index;
	return work->stem && work->meaning;
}

/* A software member counts only while its group does, which is on one kind of core. */
static void place_members(struct joiner *joiner, const struct header_group *group)
{
	struct joined_event *members = joiner->events + group->leader;
	size_t core = 0;

	while (core < group->nr_members && !members[core].own_cores)
		core++;
	for (size_t i = 0; core < group->nr_members && i < group->nr_members; i++) {
		if (members[i].own_cores)
			continue;
		members[i].own_cores = members[core].own_cores;
		members[i].pmu = members[core].pmu;
	}
}

/* It goes with the first of its meaning that lacks its PMU, so an event given twice stays two. */
static void join(struct joiner *joiner, size_t index)
{
	struct joined_event *event = &joiner->events[index];

	event->cores = event->own_cores;
	for (size_t i = 0; event->own_cores && i < index; i++) {
		struct joined_event *first = &joiner->events[i];

		if (joiner->work[i].first != i || !first->cores || first->cores & event->cores ||
		    joiner->work[i].meaning != joiner->work[index].meaning)
			continue;
		first->cores |= event->cores;
		event->next = TAKE(first->next, index);
		joiner->work[index].first = i;
		return;
	}
}

static bool is_taken(const struct joiner *joiner, size_t index, const char *name)
{
	for (size_t i = 0; i < joiner->header->nr_events; i++)
		if (joiner->events[i].name == name && (i < index || joiner->events[i].next == i))
			return true;
	return false;
}

static const char *joint_name(struct joiner *joiner, size_t index)
{
	const char *name = joiner->work[index].stem;
	char text[EVENT_TEXT_MAX];

	for (size_t number = 2; name && is_taken(joiner, index, name); number++) {
		snprintf(text, sizeof(text), "%.480s#%zu", joiner->work[index].stem, number);
		name = interner__text(joiner->texts, text);
	}
	return name;
}

struct joined_event *hybrid__join(const struct header *header, struct interner *texts)
{
	size_t count = header->nr_events;
	autofree struct joined_event *events = calloc(count + 1, sizeof(*events));
	autofree struct pmu_work *work = calloc(count + 1, sizeof(*work));
	struct joiner joiner = { header, texts, events, work, .nr_cores = 0 };
	uint32_t all;

	if (!events || !work)
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (!describe(&joiner, i))
			return NULL;
	for (size_t i = 0; i < header->nr_groups; i++)
		if (header->groups[i].leader < count &&
		    header->groups[i].nr_members <= count - header->groups[i].leader)
			place_members(&joiner, &header->groups[i]);
	for (size_t i = 0; i < count; i++)
		join(&joiner, i);

	all = (UINT32_C(1) << joiner.nr_cores) - 1;
	for (size_t i = 0; i < count; i++) {
		const struct joined_event *first = &events[work[i].first];

		if (events[i].next != i)
			events[i].name = first == &events[i] ? joint_name(&joiner, i) : first->name;
		if (!events[i].name)
			return NULL;
		events[i].cores = first->cores == all ? 0 : first->cores;
		events[i].own_cores = events[i].own_cores == all ? 0 : events[i].own_cores;
	}
	return TAKE_PTR(events);
}
