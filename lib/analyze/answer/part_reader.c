// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/part_reader.h"

#include "analyze/history/dictionary.h"
#include "analyze/history/key.h"
#include "analyze/query/events.h"

#define MAX_NOTICES 5
#define LEFT_OUT UINT64_MAX

static int read_path(struct part_reader *reader, uint32_t id, struct buf *out, struct error *err)
{
	uint32_t *functions;
	size_t length;

	reader->steps.size = 0;
	if (dictionary__path(&reader->history->dictionary, id, &reader->steps, &length, err))
		return -err->code;
	functions = buf__reserve(out, (length + 1) * sizeof(*functions));
	if (!functions)
		return error__oom(err);
	out->size += path__to_stack((uint32_t *)reader->steps.data, length, functions) *
		     sizeof(*functions);
	return 0;
}

static int refuse_history(struct part_reader *reader, struct error *err)
{
	return database__explain(&reader->history->database, -EBADMSG, err);
}

int part_reader__expect_functions(struct part_reader *reader, uint32_t last)
{
	reader->frames = calloc((size_t)last + 1, sizeof(*reader->frames));
	reader->fates = calloc((size_t)last + 1, sizeof(*reader->fates));
	if (!reader->frames || !reader->fates)
		return -ENOMEM;
	reader->of_frames.width = 2;
	reader->last_function = last;
	return 0;
}

int part_reader__begin(struct part_reader *reader, struct gathering *gathering,
		       struct history *history, struct error *err)
{
	int64_t last;

	*reader = (struct part_reader){ gathering,
					history,
					read_path,
					refuse_history,
					.group_of_key.width = 1,
					.last_function = -1,
					.counts_seen.width = 1 };
	if (database__number(&history->database, "SELECT max(id) FROM functions", NO_NUMBERS, &last,
			     err) ||
	    database__get(&history->database, SETTING_ORIGIN, &reader->origin, err))
		return -err->code;
	return part_reader__expect_functions(reader, MAX(0, MIN(last, UINT32_MAX))) ?
		       error__oom(err) :
		       0;
}

void part_reader__release(struct part_reader *reader)
{
	for (size_t i = 0; i < reader->nr_groups; i++)
		for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
			sums__release(&reader->groups[i].tables[table]);
	free(reader->groups);
	free(reader->frames);
	free(reader->fates);
	sums__release(&reader->of_frames);
	buf__release(&reader->sorted);
	sums__release(&reader->group_of_key);
	sums__release(&reader->counts_seen);
	buf__release(&reader->steps);
	buf__release(&reader->stack);
	interner__release(&reader->member_lists);
	interner__release(&reader->group_names);
}

static bool passes(const struct filter *filter, const char *text, size_t size)
{
	for (int id = 0; id < NR_STORED_DIMENSIONS; id++)
		if (!filter__has(filter, id, key__field(text, size, dimensions[id].field)))
			return false;
	FOR_EACH_FIELD(field, text, size)
	if (*field == FIELD_MEMBER && filter__has_event(filter, field + 1))
		return true;
	return false;
}

/* The set of the events that such fields name. It has none if there are none. */
static struct event_set *take_set(struct profile *profile, const char *text, size_t size,
				  enum key_field wanted, bool of_file)
{
	autobuf struct buf names = { 0 };

	FOR_EACH_FIELD(field, text, size)
	if (*field == (char)wanted)
		buf__add(&names, &(const char *){ field + 1 }, sizeof(char *));
	return profile__event_set(profile, &names, of_file);
}

/* Gives the profile's member for each of a group's names, kept in the reader; or NULL. */
static const int *take_group(struct part_reader *reader, const struct event_set *set, size_t count)
{
	struct profile *profile = reader->gathering->profile;
	int members[MAX_SUMS_WIDTH - 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		if ((members[i] = profile__member(profile, set->names[i], "count")) < 0)
			return NULL;
	for (size_t i = 1; i < count; i++) {
		struct profile_member *member = &profile->members[members[i]];

		member->read |= !member->hidden && strcmp(member->name, WALL_EVENT) != 0 &&
				!profile__samples_source(profile, (struct counted_with){ set, set },
							 members[i])
					 .column;
	}
	return interner__add(&reader->member_lists, members, count * sizeof(*members), NULL);
}

static struct column_source find_ranked(const struct gathering *gathering,
					const struct key_group *group)
{
	const struct profile *profile = gathering->profile;
	struct counted_with with = profile__counted_with(profile, &group->key);
	const char *name = filter__weight(&gathering->query->filter, *with.file->names ?: "");
	bool by_time = !strcasecmp(name, CPU_TIME_EVENT);
	struct column_source time = profile__time_source(profile, with);

	for (size_t i = 0; i < group->tables->width - 1; i++) {
		size_t member = group->members[i];

		if (by_time ? time.column == 1 + member :
			      event__is_named(profile->members[member].name, name))
			return (struct column_source){ 1 + i, 1 };
	}
	return (struct column_source){ 0, by_time ? time.factor : 0 };
}

size_t part_reader__find_group(struct part_reader *reader, const char *text, size_t size)
{
	struct profile *profile = reader->gathering->profile;
	const struct profile_key *key;
	struct profile_key wanted = { 0 };
	const struct event_set *set;
	struct key_group *group;
	size_t number, count;

	if (*key__field(text, size, FIELD_EVENT)) {
		set = take_set(profile, text, size, FIELD_EVENT, true);
		if (!set)
			return 0;
		wanted.events = set->id;
	}
	set = take_set(profile, text, size, FIELD_MEMBER, false);
	if (!set)
		return 0;
	wanted.group = set->id;
	wanted.census = key__is_level(text, size);
	for (int id = 0; id < NR_STORED_DIMENSIONS; id++)
		if (reader->gathering->flags & 1 << id)
			wanted.values[id] = key__field(text, size, dimensions[id].field);
	key = profile__key(profile, &wanted);
	if (!key || !interner__add(&reader->group_names, &key, sizeof(key), &number))
		return 0;
	if (number < reader->nr_groups)
		return number + 1;

	count = MIN(set->count, MAX_SUMS_WIDTH - 1);
	group = ARRAY_APPEND(reader->groups, reader->nr_groups);
	if (!group || !(group->members = take_group(reader, set, count)))
		return 0;
	group->key = *key;
	for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
		group->tables[table].width = 1 + count;
	group->ranked = find_ranked(reader->gathering, group);
	return reader->nr_groups;
}

int part_reader__group(struct part_reader *reader, const struct summary_block *block,
		       struct key_group **group, struct error *err)
{
	uint64_t *number = sums__row(&reader->group_of_key, block->key);
	struct gathering *gathering = reader->gathering;
	const char *text;
	size_t size;

	*group = NULL;
	if (number && !*number) {
		if (dictionary__get(&reader->history->dictionary, ENTRY_TEXT, block->key, &text,
				    &size, err))
			return -err->code;
		gathering->has_other |= key__is_folded(text, size);
		*number = passes(&gathering->query->filter, text, size) ?
				  part_reader__find_group(reader, text, size) :
				  LEFT_OUT;
	}
	if (!number || !*number)
		return error__oom(err);
	if (*number == LEFT_OUT)
		return 0;
	if (reader->groups[*number - 1].tables->width != block->tables->width)
		return refuse_history(reader, err);
	*group = &reader->groups[*number - 1];
	return 0;
}

/* FRAME_UNKNOWN without memory. */
static uint32_t frame_of(const struct gathering *gathering, const struct stored_function *function)
{
	unsigned int keys = gathering__needs_stacks(gathering) ? ~0u : gathering->flags;
	bool by_name = keys & PROFILE_BY_FUNCTION, by_binary = keys & PROFILE_BY_BINARY;
	bool excess = function->kind == EXCESS_OF_NAME || function->kind == EXCESS_OF_BINARY;
	bool missing = function->kind == EXCESS_OF_MISSING;
	int frame;

	if (excess && (by_name == by_binary || by_name != (function->kind == EXCESS_OF_NAME)))
		return FRAME_UNUSED;
	if (missing && (!by_name || !function->name))
		return FRAME_UNUSED;
	frame = profile__frame(
		gathering->profile,
		&(struct location){
			.binary = by_binary ? function->binary : UNKNOWN_NAME,
			.function = by_name ? function->name : UNKNOWN_NAME,
			.place = by_name ? function->place : NULL,
			.kind = by_name && by_binary && !missing ? function->kind : LOCATION_USER,
		});
	if (frame < 0)
		return FRAME_UNKNOWN;
	return (FIRST_FRAME + frame) | (excess || missing ? FRAME_IS_EXCESS : 0);
}

int part_reader__learn(struct part_reader *reader, uint32_t id, struct stored_function function)
{
	struct gathering *gathering = reader->gathering;
	int fate = late_names__update(&gathering->late, gathering->query->symbols, &function);
	uint64_t *counts;

	if (fate < 0 || (reader->frames[id] = frame_of(gathering, &function)) == FRAME_UNKNOWN)
		return -ENOMEM;
	reader->fates[id] = fate;
	if (gathering__needs_stacks(gathering) || !(gathering->flags & PROFILE_BY_FUNCTION))
		return 0;
	counts = sums__row(&reader->of_frames, reader->frames[id]);
	if (!counts)
		return -ENOMEM;
	counts[1] += fate >= FIRST_LATE_FATE;
	gathering->late.shared |= counts[0]++ && counts[1];
	return 0;
}

uint32_t part_reader__find_frame(struct part_reader *reader, uint32_t id, struct error *err)
{
	/* Function 0 stands for folded frames, or else for all that a fleet sums as one. */
	const char *name = gathering__needs_stacks(reader->gathering) ? FOLDED_NAME : OTHER_NAME;
	struct stored_function function = { .name = name, .binary = name };

	if (id > reader->last_function) {
		reader->refuse(reader, err);
		return FRAME_UNKNOWN;
	}
	if (id != FOLDED_FUNCTION &&
	    dictionary__function(&reader->history->dictionary, id, &function, err))
		return FRAME_UNKNOWN;
	if (!part_reader__learn(reader, id, function))
		return reader->frames[id];
	error__oom(err);
	return FRAME_UNKNOWN;
}

int quality_count__of(const char *name)
{
	for (int i = 0; *name == FIELD_QUALITY && i < NR_QUALITY_COUNTS; i++)
		if (!strcmp(name + 1, quality_names[i]))
			return i;
	return NR_QUALITY_COUNTS;
}

/* In format 2 this is all that tells which events were in one file. */
static int take_members(struct profile *profile, const char *text, size_t size)
{
	bool has_levels = *key__field(text, size, FIELD_LEVELS);

	FOR_EACH_FIELD(field, text, size)
	{
		size_t rest = size - (field - text);
		struct profile_member *member;
		int index;

		if (*field != FIELD_MEMBER)
			continue;
		index = profile__member(profile, field + 1, key__field(field, rest, FIELD_UNIT));
		if (index < 0)
			return index;
		member = &profile->members[index];
		member->cores = strtoul(key__field(field, rest, FIELD_CORES), NULL, 10);
		if (has_levels)
			member->levels &= strtoul(key__field(field, rest, FIELD_LEVELS), NULL, 10);
	}
	return has_levels || take_set(profile, text, size, FIELD_MEMBER, true) ? 0 : -ENOMEM;
}

int gathering__take_name(struct gathering *gathering, const char *text, size_t size)
{
	struct profile *profile = gathering->profile;
	const struct event_set *set;
	int ret = 0;

	if (*text == FIELD_EVENT) {
		set = take_set(profile, text, size, FIELD_EVENT, true);
		return set ? FIRST_SET_COUNT + (int)(set - profile->sets) : -1;
	}
	if (*text == FIELD_MEMBER)
		ret = take_members(profile, text, size);
	else if (*text == FIELD_HOST && filter__has(&gathering->query->filter, DIM_HOST, text + 1))
		ret = strings__add(&profile->hosts, text + 1);
	else if (*text == FIELD_FALLBACK)
		ret = profile__add_fallback(profile, text + 1);
	else if (*text == FIELD_KILL)
		ret = profile__add_kill(profile, text + 1);
	else if (*text == FIELD_METRIC)
		ret = profile__define_metric(profile, text + 1);
	else if (*text == FIELD_NOTICE && gathering->notices.count < MAX_NOTICES)
		ret = strings__add(&gathering->notices, text + 1);
	return ret < 0 ? -1 : quality_count__of(text);
}

int part_reader__counts(struct part_reader *reader, const struct summary *summary,
			struct quality *quality, struct error *err)
{
	const struct filter *filter = &reader->gathering->query->filter;
	struct dictionary *dictionary = &reader->history->dictionary;
	const struct sums *counts = &summary->counts;
	bool has_host = !filter->lists[DIM_HOST].count;
	const char *text;
	size_t size;

	*quality = (struct quality){ .counts[QUALITY_FOLDED] = summary->folded };
	for (size_t row = 0; !has_host && row < counts->count; row++) {
		if (dictionary__get(dictionary, ENTRY_TEXT, counts->ids[row], &text, &size, err))
			return -err->code;
		has_host = *text == FIELD_HOST && filter__has(filter, DIM_HOST, text + 1);
	}
	for (size_t row = 0; has_host && row < counts->count; row++) {
		uint64_t *meaning = sums__row(&reader->counts_seen, counts->ids[row]); /* from 1 */

		if (meaning && !*meaning) {
			if (dictionary__get(dictionary, ENTRY_TEXT, counts->ids[row], &text, &size,
					    err))
				return -err->code;
			*meaning = gathering__take_name(reader->gathering, text, size) + 1;
		}
		if (!meaning || !*meaning)
			return error__oom(err);
		if (*meaning <= NR_QUALITY_COUNTS)
			quality->counts[*meaning - 1] += *sums__at(counts, row);
		else if (*meaning > FIRST_SET_COUNT && !reader->gathering->finds_repeats)
			reader->gathering->profile->sets[*meaning - 1 - FIRST_SET_COUNT].samples +=
				*sums__at(counts, row);
	}
	return has_host;
}
