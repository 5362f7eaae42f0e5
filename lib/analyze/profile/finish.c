// SPDX-License-Identifier: GPL-2.0-only
/* Turns the merged parts into an answer: chooses and orders its members, and works out the rest. */
#include "analyze/profile/columns.h"
#include "analyze/profile/levels.h"
#include "analyze/profile/metrics.h"
#include "analyze/profile/ratios.h"
#include "analyze/query/events.h"

/* Where a member goes: those that --event names have its turns, and then come these. */
#define FIRST_PLACE 0
#define HIDDEN_PLACE (SIZE_MAX - 1)
#define NO_PLACE SIZE_MAX

/* A member that has counted nothing is shown all the same, if its group has samples. */
static bool is_used(const struct profile *profile, const struct profile_member *member)
{
	for (size_t i = 0; i < profile->nr_sets && !member->samples && !member->total; i++)
		if (!profile->sets[i].of_file && event_set__has(&profile->sets[i], member->name))
			return true;
	return member->samples || member->total;
}

static size_t place_of(const struct profile *profile, const struct profile_member *member,
		       const struct strings *named)
{
	if (member->hidden)
		return member->derived ? NO_PLACE : HIDDEN_PLACE;
	if (member->derived)
		return FIRST_PLACE;
	if (!named->count)
		return is_used(profile, member) ? 1 : NO_PLACE;
	for (size_t turn = 0; turn < named->count; turn++)
		if (member->turn == SIZE_MAX ? event__is_named(member->name, named->items[turn]) :
					       member->turn == turn)
			return 1 + turn;
	return NO_PLACE;
}

/* Without names, the members that are shown stay so. Those of one place keep their order. */
static void arrange_members(struct profile *profile, const struct strings *named)
{
	size_t count = profile->nr_members + profile->nr_hidden;
	struct profile_member *members = profile->members;

	profile->nr_members = profile->nr_hidden = 0;
	for (size_t i = 0; i < count; i++) {
		struct profile_member member = members[i];
		size_t at = i;

		member.place = named || member.hidden || member.derived ?
				       place_of(profile, &member, named) :
				       1;
		for (; at && members[at - 1].place > member.place; at--)
			members[at] = members[at - 1];
		members[at] = member;
		profile->nr_members += member.place < HIDDEN_PLACE;
		profile->nr_hidden += member.place == HIDDEN_PLACE;
		if (member.place == NO_PLACE)
			free(member.weights);
	}
}

static struct column_source find_samples(const struct profile *profile, struct counted_with with,
					 const void *member)
{
	return profile__samples_source(profile, with, *(const size_t *)member);
}

/* A member that samples for itself has had its leader's samples so far. */
static void count_own_samples(struct profile *profile, struct profile_member *member)
{
	char name[EVENT_TEXT_MAX + sizeof(SAMPLES_OF)];

	snprintf(name, sizeof(name), SAMPLES_OF, member->name);
	for (size_t i = 0; i < profile->nr_hidden && !member->read; i++)
		if (!strcmp(profile->members[profile->nr_members + i].name, name))
			member->samples = profile->members[profile->nr_members + i].total;
}

static int derive_columns(struct profile *profile)
{
	int column = profile->nr_members ?
			     profile__derive_column(profile, find_samples, &(size_t){ 0 }) :
			     0;

	if (column < 0)
		return column;
	profile->weight_samples = column;
	for (size_t i = 0; i < profile->nr_members; i++)
		count_own_samples(profile, &profile->members[i]);
	if (profile->nr_members && profile->members->derived)
		profile->members->samples =
			column ? profile->members[column - 1].total : profile->samples;
	return profile__find_metrics(profile) ?: profile__find_ratios(profile);
}

static struct column_source find_time(const struct profile *profile, struct counted_with with,
				      const void *unused)
{
	(void)unused;
	return profile__time_source(profile, with);
}

int profile__weigh_by_time(struct profile *profile)
{
	bool has_time = false, read = false;
	int member;

	for (size_t i = 0; i < profile->nr_sets; i++) {
		member = profile__time_member(profile, &profile->sets[i]);
		has_time |= member >= 0;
		read |= member >= 0 && profile->sets[i].of_file && profile->members[member].read;
	}
	if (!has_time || profile->members->derived)
		return 0;
	member = profile__member(profile, CPU_TIME_EVENT, "nanoseconds");
	if (member < 0)
		return member;
	/* An event that was given this name stays what it is. */
	if ((size_t)member + 1 == profile->nr_members && !profile->members[member].total) {
		profile->members[member].derived = true;
		profile->members[member].read = read;
		profile__fill_member(profile, member, find_time, NULL);
	}
	arrange_members(profile, NULL);
	return derive_columns(profile);
}

/* Whether some stacks have CPU time, from files that lack the first member. */
static bool has_other_leaders(const struct profile *profile)
{
	const char *group = NULL, *events = "";

	for (size_t i = 0; profile->nr_members > 1 && i < profile->nr_stacks; i++) {
		const struct profile_key *key = profile->stacks[i].key;
		const struct event_set *file;

		if (key->events == events && (*events || key->group == group))
			continue;
		group = key->group;
		events = key->events;
		file = profile__counted_with(profile, key).file;
		if (!profile__file_has(profile, file, 0) &&
		    profile__time_member(profile, file) >= 0)
			return true;
	}
	return false;
}

static void leave_out(struct profile *profile, const struct event_set *file, uint64_t samples)
{
	if (profile__file_has(profile, file, 0))
		return;
	profile->left_out_event = profile->left_out_event ?: *file->names;
	profile->left_out += samples;
}

/* What --event leaves out has no stacks, so it is counted whatever the other filters say. */
static void count_left_out(struct profile *profile, bool named)
{
	bool any = false;

	for (const struct event_set *set = profile->sets; set < profile->sets + profile->nr_sets;
	     set++) {
		any |= set->of_file && !profile__file_has(profile, set, 0);
		if (named && set->of_file)
			leave_out(profile, set, set->samples);
	}
	for (const struct profile_stack *stack = profile->stacks;
	     any && !named && stack < profile->stacks + profile->nr_stacks; stack++)
		if (!stack->key->caller_only)
			leave_out(profile, profile__counted_with(profile, stack->key).file,
				  stack->samples);
}

int profile__finish(struct profile *profile, const struct query *query)
{
	const struct strings *named = &query->filter.events;
	uint64_t covered = 0, length;
	struct range asked;

	if (profile__settle_levels(profile))
		return -ENOMEM;
	for (size_t i = 0; i < profile->nr_covered; i++) {
		covered += range__length(&profile->covered[i]);
		profile->range = range__hull(profile->range, profile->covered[i]);
	}
	asked = query__asked(query, profile->now, profile->range);
	length = range__length(&asked);
	profile->gap_share = profile->has_clock ? share_of(length - covered, length) : 0;

	profile->recorded = covered;
	profile->picks_events = named->count;
	profile->filtered = filter__dimensions(&query->filter);

	arrange_members(profile, named);
	if (derive_columns(profile))
		return -ENOMEM;
	if ((named->count ? !strcasecmp(*named->items, CPU_TIME_EVENT) :
			    has_other_leaders(profile)) &&
	    profile__weigh_by_time(profile))
		return -ENOMEM;
	if (profile->nr_members)
		count_left_out(profile, named->count);
	return 0;
}
