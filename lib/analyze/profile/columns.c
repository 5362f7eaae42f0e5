// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/columns.h"

#include "analyze/query/events.h"
#include "analyze/query/waits.h"

/* Summaries of format 2 do not tell a group's file. The one with the fewest events claims least. */
static const struct event_set *guess_file(const struct profile *profile,
					  const struct event_set *group)
{
	const struct event_set *best = NULL;

	for (const struct event_set *set = profile->sets; set < profile->sets + profile->nr_sets;
	     set++)
		if (set->of_file && event_set__has(set, *group->names) &&
		    (!best || set->count < best->count))
			best = set;
	return best ?: group;
}

struct counted_with profile__counted_with(const struct profile *profile,
					  const struct profile_key *key)
{
	struct counted_with with = { profile__find_set(profile, key->group),
				     profile__find_set(profile, key->events) };

	if (with.group && !with.file)
		with.file = guess_file(profile, with.group);
	return with;
}

/* The column of a hidden member of the group, or 0. */
static size_t hidden_column(const struct profile *profile, const struct event_set *group,
			    const char *name)
{
	for (size_t column = 1; column < profile__nr_columns(profile); column++) {
		const struct profile_member *member = &profile->members[column - 1];

		if (member->hidden && !strcmp(member->name, name))
			return event_set__has(group, member->name) ? column : 0;
	}
	return 0;
}

int profile__time_member(const struct profile *profile, const struct event_set *file)
{
	int cycles = -1;

	for (size_t m = 0; file && m + 1 < profile__nr_columns(profile); m++) {
		const struct profile_member *member = &profile->members[m];

		if (member->hidden || !event_set__has(file, member->name))
			continue;
		if (!strcmp(member->unit, "nanoseconds") && strcmp(member->name, WALL_EVENT) != 0 &&
		    strcmp(member->name, OFF_CPU_EVENT) != 0)
			return (int)m;
		if (cycles < 0 && event__is_cycles(member->name))
			cycles = (int)m;
	}
	return cycles;
}

static bool is_cpu_time(const struct profile_member *member)
{
	return member->derived && !member->hidden;
}

struct column_source profile__samples_source(const struct profile *profile,
					     struct counted_with with, size_t member)
{
	int counted = is_cpu_time(&profile->members[member]) ?
			      profile__time_member(profile, with.file) :
			      (int)member;
	char name[EVENT_TEXT_MAX + sizeof(SAMPLES_OF)];

	if (!with.group)
		return (struct column_source){ 0, 1 };
	if (counted < 0 || !event_set__has(with.group, profile->members[counted].name))
		return (struct column_source){ 0 };
	snprintf(name, sizeof(name), SAMPLES_OF, profile->members[counted].name);
	return (struct column_source){ hidden_column(profile, with.group, name), 1 };
}

struct column_source profile__time_source(const struct profile *profile, struct counted_with with)
{
	int member = profile__time_member(profile, with.file);
	char name[EVENT_TEXT_MAX + sizeof(TIME_OF)];
	size_t column;

	if (member < 0 || !event_set__has(with.group, profile->members[member].name))
		return (struct column_source){ 0 };
	if (!strcmp(profile->members[member].unit, "nanoseconds"))
		return (struct column_source){ 1 + member, 1 };
	snprintf(name, sizeof(name), TIME_OF, profile->members[member].name);
	column = hidden_column(profile, with.group, name);
	return (struct column_source){ column, column ? 1 : ASSUMED_SAMPLE_TIME };
}

bool profile__file_has(const struct profile *profile, const struct event_set *file, size_t member)
{
	if (is_cpu_time(&profile->members[member]))
		return profile__time_member(profile, file) >= 0;
	return !file || event_set__has(file, profile->members[member].name);
}

/* Stacks of different groups come in any order, and there are few groups. */
#define REMEMBERED 16

struct source_cache {
	source_finder *find;
	const void *context;
	struct cached_source {
		const char *group, *events;
		struct column_source source;
	} entries[REMEMBERED];
	size_t count;
};

static struct column_source source_of(const struct profile *profile, struct source_cache *cache,
				      size_t stack)
{
	const struct profile_key *key = profile->stacks[stack].key;
	struct cached_source *entry = cache->entries;

	for (; entry < cache->entries + MIN(cache->count, REMEMBERED); entry++)
		if (entry->group == key->group && entry->events == key->events)
			return entry->source;
	entry = &cache->entries[cache->count++ % REMEMBERED];
	*entry = (struct cached_source){ key->group, key->events,
					 cache->find(profile, profile__counted_with(profile, key),
						     cache->context) };
	return entry->source;
}

void profile__fill_member(struct profile *profile, size_t member, source_finder *find,
			  const void *context)
{
	struct source_cache cache = { find, .context = context };

	for (size_t i = 0; i < profile->nr_stacks; i++)
		profile__add_weight(profile, i, member,
				    profile__value(profile, i, source_of(profile, &cache, i)), 0);
}

static bool is_column(const struct profile *profile, const uint64_t *values, size_t column)
{
	for (size_t i = 0; i < profile->nr_stacks; i++)
		if (values[i] != profile__value(profile, i, (struct column_source){ column, 1 }))
			return false;
	return true;
}

int profile__derive_column(struct profile *profile, source_finder *find, const void *context)
{
	size_t count = profile__nr_columns(profile), shown = profile->nr_members;
	autofree uint64_t *values = calloc(profile->nr_stacks + 1, sizeof(*values));
	struct source_cache cache = { find, .context = context };
	char name[32];
	int member;

	if (!values)
		return -ENOMEM;
	for (size_t i = 0; i < profile->nr_stacks; i++)
		values[i] = profile__value(profile, i, source_of(profile, &cache, i));
	for (size_t column = 0; column < count; column++)
		if (is_column(profile, values, column))
			return (int)column;
	snprintf(name, sizeof(name), "column %zu", count);
	member = profile__member(profile, name, "count");
	profile->nr_hidden = profile->nr_members - shown;
	profile->nr_members = shown;
	if (member < 0)
		return member;
	profile->members[member].derived = profile->members[member].hidden = true;
	profile__fill_member(profile, member, find, context);
	return 1 + member;
}
