// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/profile.h"

#include <limits.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analyze/query/events.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/numbers.h"
#include "code/symbols/demangle.h"

#define FIRST_STACK_ROOM 64
#define MAX_KILLS 1000

/* What makes a stack distinct. It ends after its last frame. */
struct stack_identity {
	const struct profile_key *key;
	uint32_t frames[MAX_STACK_DEPTH];
};

struct profile_tables {
	struct interner texts, keys, frames, stacks;
	struct numbers *sets; /* their places from 1, by id */
	size_t stack_room;    /* of each member's weights */
	size_t last_slot;
	bool *passing; /* for each frame so far, whether --function matches it */
	size_t nr_judged;
	struct stack_identity wanted;
};

struct profile *profile__new(uint64_t step)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile || !(profile->tables = calloc(1, sizeof(*profile->tables)))) {
		free(profile);
		return NULL;
	}
	profile->tables->stack_room = FIRST_STACK_ROOM;
	profile->has_clock = true;
	profile->step = step;
	profile->now = clock__now(CLOCK_REALTIME);
	return profile;
}

void profile__drop_metrics(struct profile *profile, size_t kept)
{
	while (profile->nr_metrics > kept) {
		struct profile_metric *metric = &profile->metrics[--profile->nr_metrics];

		formula__release(&metric->formula);
		free(metric->terms);
	}
}

void profile__free(struct profile *profile)
{
	if (!profile)
		return;
	for (size_t i = 0; i < profile->nr_members + profile->nr_hidden; i++)
		free(profile->members[i].weights);
	free(profile->members);
	for (size_t i = 0; i < profile->nr_sets; i++)
		free(profile->sets[i].names);
	free(profile->sets);
	free(profile->frames);
	free(profile->stacks);
	free(profile->slots);
	free(profile->covered);
	free(profile->matches);
	strings__release(&profile->hosts);
	strings__release(&profile->silent_hosts);
	strings__release(&profile->fallbacks);
	strings__release(&profile->metric_notes);
	strings__release(&profile->kills);
	free(profile->censuses);
	profile__drop_metrics(profile, 0);
	free(profile->metrics);
	interner__release(&profile->tables->texts);
	interner__release(&profile->tables->keys);
	interner__release(&profile->tables->frames);
	interner__release(&profile->tables->stacks);
	numbers__clear(&profile->tables->sets);
	free(profile->tables->passing);
	free(profile->tables);
	free(profile);
}

static bool keep(struct profile *profile, const char **text)
{
	*text = interner__text(&profile->tables->texts, *text ?: "");
	return *text;
}

const struct profile_key *profile__key(struct profile *profile, const struct profile_key *key)
{
	struct profile_key own = *key;

	for (int id = 0; id < NR_KEY_DIMENSIONS; id++)
		if (!keep(profile, &own.values[id]))
			return NULL;
	if (!keep(profile, &own.group) || !keep(profile, &own.events))
		return NULL;
	return interner__add(&profile->tables->keys, &own, sizeof(own), NULL);
}

int profile__frame(struct profile *profile, const struct location *location)
{
	char name[DEMANGLED_MAX];
	struct location own, *frame;
	size_t number;

	/* Field by field, since its padding is hashed too. */
	memset(&own, 0, sizeof(own));
	own.binary = location->binary;
	own.function = location->function ?: UNKNOWN_NAME;
	if (!location->place &&
	    (location->kind == LOCATION_USER || location->kind == LOCATION_KERNEL))
		own.function = stable_name(own.function, location->kind == LOCATION_KERNEL, name);
	own.file = location->file;
	own.address = location->address;
	own.build_id = location->build_id;
	own.place = location->place;
	own.line = location->line;
	own.kind = location->kind;
	own.inlined = location->inlined;
	if (!keep(profile, &own.binary) || !keep(profile, &own.function) ||
	    !keep(profile, &own.file) || (own.address && !keep(profile, &own.address)) ||
	    (own.build_id && !keep(profile, &own.build_id)) ||
	    (own.place && !keep(profile, &own.place)) ||
	    !interner__add(&profile->tables->frames, &own, sizeof(own), &number))
		return -ENOMEM;
	if (number < profile->nr_frames)
		return number;
	frame = ARRAY_APPEND(profile->frames, profile->nr_frames);
	if (!frame)
		return -ENOMEM;
	*frame = own;
	return number;
}

bool member__is_hidden(const char *name)
{
	return !strncmp(name, SAMPLES_OF, strcspn(SAMPLES_OF, "%")) ||
	       !strncmp(name, TIME_OF, strcspn(TIME_OF, "%")) ||
	       !strncmp(name, METRIC_OF, strcspn(METRIC_OF, "%"));
}

char *metric__id(char out[32], const char *note)
{
	snprintf(out, 32, METRIC_OF, (unsigned long long)XXH64(note, strlen(note), 0));
	return out;
}

/* What follows the number in "FEATURE: 12 threads were ...; the last: ...", or NULL. */
static const char *after_count(const char *text)
{
	const char *count = strstr(text, ": ");
	size_t digits = count ? strspn(count + 2, "0123456789") : 0;

	return digits ? count + 2 + digits : NULL;
}

int profile__add_fallback(struct profile *profile, const char *text)
{
	const char *rest = after_count(text);

	for (size_t i = 0; rest && i < profile->fallbacks.count; i++) {
		char **known = &profile->fallbacks.items[i], *copy;

		if (strncmp(*known, text, strcspn(text, ":") + 1) != 0 || !after_count(*known) ||
		    strncmp(after_count(*known), rest, strcspn(rest, ";.")) != 0)
			continue;
		if (strverscmp(text, *known) <= 0)
			return 0;
		copy = strdup(text);
		if (copy)
			free(TAKE(*known, copy));
		return copy ? 0 : -ENOMEM;
	}
	return strings__add(&profile->fallbacks, text) < 0 ? -ENOMEM : 0;
}

int profile__add_kill(struct profile *profile, const char *text)
{
	struct strings *kills = &profile->kills;

	if (kills->count < MAX_KILLS && strings__add(kills, text) < 0)
		return -ENOMEM;
	for (size_t i = kills->count - 1; i && strverscmp(kills->items[i - 1], kills->items[i]) > 0;
	     i--)
		kills->items[i] = TAKE(kills->items[i - 1], kills->items[i]);
	return 0;
}

int profile__define_metric(struct profile *profile, const char *note)
{
	struct strings *notes = &profile->metric_notes;
	bool fits = notes->count < MAX_METRICS || strings__find(notes, note) >= 0;

	if (!fits)
		note = "metric: the recordings define too many to show them all";
	return strings__add(fits ? notes : &profile->fallbacks, note) < 0 ? -ENOMEM : 0;
}

static unsigned int levels_by_name(const char *name)
{
	struct event_parts parts;

	event__split(name, &parts);
	return (strchr(parts.modifiers, 'u') ? LEVEL_USER : 0) | (strchr(parts.modifiers, 'k') ? LEVEL_KERNEL : 0) ?:
		       LEVEL_USER | LEVEL_KERNEL;
}

int profile__member(struct profile *profile, const char *name, const char *unit)
{
	struct profile_member *member;

	profile->nr_members += TAKE(profile->nr_hidden, 0);
	if (!keep(profile, &name) || !keep(profile, &unit))
		return -ENOMEM;
	for (size_t i = 0; i < profile->nr_members; i++)
		if (profile->members[i].name == name)
			return i;
	member = ARRAY_APPEND(profile->members, profile->nr_members);
	if (!member)
		return -ENOMEM;
	member->name = name;
	member->unit = unit;
	member->levels = levels_by_name(name);
	member->hidden = member__is_hidden(name);
	member->turn = SIZE_MAX;
	member->weights = calloc(profile->tables->stack_room, sizeof(*member->weights));
	return member->weights ? (int)profile->nr_members - 1 : -ENOMEM;
}

struct event_set *profile__event_set(struct profile *profile, const struct buf *list, bool of_file)
{
	const char *const *names = (const char *const *)list->data;
	size_t count = list->size / sizeof(*names);
	autofree const char **kept = NULL;
	unsigned long long hash = of_file;
	struct event_set *set;
	const char *id;
	uint64_t *place;
	char text[20];

	for (size_t i = 0; i < count; i++)
		hash = XXH64(names[i], strlen(names[i]), hash);
	snprintf(text, sizeof(text), "%016llx", hash);
	id = list->failed ? NULL : interner__text(&profile->tables->texts, text);
	place = id ? numbers__get(&profile->tables->sets, &id, sizeof(id)) : NULL;
	if (!place || *place)
		return place ? &profile->sets[*place - 1] : NULL;

	kept = calloc(count + 1, sizeof(*kept));
	for (size_t i = 0; kept && i < count; i++)
		if (!(kept[i] = interner__text(&profile->tables->texts, names[i])))
			return NULL;
	set = kept ? ARRAY_APPEND(profile->sets, profile->nr_sets) : NULL;
	if (!set)
		return NULL;
	*set = (struct event_set){ id, TAKE_PTR(kept), count, .of_file = of_file };
	*place = profile->nr_sets;
	return set;
}

struct event_set *profile__find_set(const struct profile *profile, const char *id)
{
	const uint64_t *place = numbers__find(profile->tables->sets, &id, sizeof(id));

	return place && *place ? &profile->sets[*place - 1] : NULL;
}

bool event_set__has(const struct event_set *set, const char *name)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->names[i] == name)
			return true;
	return false;
}

static int grow_weights(struct profile *profile)
{
	size_t room = profile->tables->stack_room;

	for (size_t i = 0; i < profile->nr_members + profile->nr_hidden; i++) {
		struct profile_member *member = &profile->members[i];
		uint64_t *weights = reallocarray(member->weights, 2 * room, sizeof(*weights));

		if (!weights)
			return -ENOMEM;
		memset(weights + room, 0, room * sizeof(*weights));
		member->weights = weights;
	}
	profile->tables->stack_room = 2 * room;
	return 0;
}

int profile__stack(struct profile *profile, const struct profile_key *key, const uint32_t *frames,
		   uint32_t depth)
{
	struct profile_tables *tables = profile->tables;
	const struct stack_identity *kept;
	struct profile_stack *stack;
	size_t index;

	depth = MIN(depth, MAX_STACK_DEPTH);
	tables->wanted.key = key;
	memcpy(tables->wanted.frames, frames, depth * sizeof(*frames));
	kept = interner__add(&tables->stacks, &tables->wanted,
			     offsetof(struct stack_identity, frames) + depth * sizeof(*frames),
			     &index);
	if (!kept || index > INT_MAX)
		return -ENOMEM;
	if (index < profile->nr_stacks)
		return index;
	if (index == tables->stack_room && grow_weights(profile))
		return -ENOMEM;
	stack = ARRAY_APPEND(profile->stacks, profile->nr_stacks);
	if (!stack)
		return -ENOMEM;
	*stack = (struct profile_stack){ .key = key, .frames = kept->frames, .depth = depth };
	return index;
}

int profile__keep_stacks(struct profile *profile,
			 bool (*is_kept)(void *context, const struct profile_key *key),
			 void *context)
{
	struct interner identities = TAKE(profile->tables->stacks, (struct interner){ 0 });
	autofree struct profile_stack *stacks = TAKE_PTR(profile->stacks);
	size_t count = TAKE(profile->nr_stacks, 0);
	const struct profile_key *old = NULL, *key = NULL;
	int index = 0;

	for (size_t i = 0; index >= 0 && i < count; i++) {
		struct profile_key settled = *stacks[i].key;
		bool kept = is_kept(context, stacks[i].key);

		settled.census = MIN(settled.census, CENSUS_SETTLED);
		if (kept && TAKE(old, stacks[i].key) != stacks[i].key)
			key = profile__key(profile, &settled);
		if (kept)
			index = key ? profile__stack(profile, key, stacks[i].frames,
						     stacks[i].depth) :
				      -ENOMEM;
		kept &= index >= 0;
		if (kept)
			profile->stacks[index].samples += stacks[i].samples;
		/* No stack moves to a later place. */
		for (size_t m = 0; m < profile->nr_members; m++) {
			uint64_t weight = TAKE(profile->members[m].weights[i], 0);

			if (kept)
				profile->members[m].weights[index] += weight;
		}
	}
	interner__release(&identities);
	return MIN(index, 0);
}

int profile__passes(struct profile *profile, const struct filter *filter, const uint32_t *frames,
		    uint32_t depth)
{
	struct profile_tables *tables = profile->tables;

	if (!filter->lists[DIM_FUNCTION].count)
		return 1;
	while (tables->nr_judged < profile->nr_frames) {
		const char *function = profile->frames[tables->nr_judged].function;
		bool *passing = ARRAY_APPEND(tables->passing, tables->nr_judged);

		if (!passing)
			return -ENOMEM;
		*passing = filter__has(filter, DIM_FUNCTION, function);
	}
	for (uint32_t i = 0; i < depth; i++)
		if (tables->passing[frames[i]])
			return 1;
	return 0;
}

static struct quality *slot_quality(struct profile *profile, uint64_t time)
{
	size_t low = 0, high = profile->nr_slots, last = profile->tables->last_slot;
	uint64_t start;

	if (last < high && time - profile->slots[last].start < profile->step)
		return &profile->slots[last].quality;
	start = time - time % profile->step;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (profile->slots[middle].start < start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == profile->nr_slots || profile->slots[low].start != start) {
		if (!ARRAY_APPEND(profile->slots, profile->nr_slots))
			return NULL;
		memmove(&profile->slots[low + 1], &profile->slots[low],
			(profile->nr_slots - 1 - low) * sizeof(*profile->slots));
		profile->slots[low] = (struct profile_slot){ .start = start };
	}
	profile->tables->last_slot = low;
	return &profile->slots[low].quality;
}

static int add_to_slot(struct profile *profile, uint64_t time, const struct quality *quality)
{
	struct quality *slot = slot_quality(profile, time);

	if (slot)
		quality__add(slot, quality);
	return slot ? 0 : -ENOMEM;
}

int profile__add_quality(struct profile *profile, uint64_t time, const struct quality *quality)
{
	quality__add(&profile->quality, quality);
	return profile->step ? add_to_slot(profile, time, quality) : 0;
}

int profile__count(struct profile *profile, uint64_t time, enum quality_count what, uint64_t count)
{
	struct quality *slot;

	profile->quality.counts[what] += count;
	if (!profile->step || !count)
		return 0;
	slot = slot_quality(profile, time);
	if (slot)
		slot->counts[what] += count;
	return slot ? 0 : -ENOMEM;
}

int profile__cover(struct profile *profile, struct range recorded)
{
	return spans__cover(&profile->covered, &profile->nr_covered, recorded);
}

/* members gets the place in into of each of from's. */
static int merge_members(struct profile *into, const struct profile *from, size_t *members)
{
	for (size_t i = 0; i < from->nr_members; i++) {
		const struct profile_member *theirs = &from->members[i];
		size_t known = into->nr_members;
		int found = profile__member(into, theirs->name, theirs->unit);
		struct profile_member *ours;

		if (found < 0)
			return found;
		ours = &into->members[members[i] = found];
		if ((size_t)found == known) {
			ours->cores = theirs->cores;
			ours->turn = theirs->turn;
		}
		ours->levels &= theirs->levels;
		ours->read |= theirs->read;
		ours->samples += theirs->samples;
		ours->total += theirs->total;
	}
	for (size_t i = 0; i < from->nr_sets; i++) {
		const struct event_set *theirs = &from->sets[i];
		const struct buf names = { (uint8_t *)theirs->names,
					   .size = theirs->count * sizeof(char *) };
		struct event_set *ours = profile__event_set(into, &names, theirs->of_file);

		if (!ours)
			return -ENOMEM;
		ours->samples += theirs->samples;
	}
	return 0;
}

static int merge_stacks(struct profile *into, const struct profile *from, const size_t *members)
{
	autofree uint32_t *places = calloc(from->nr_frames + 1, sizeof(*places));
	autofree uint32_t *frames = calloc(MAX_STACK_DEPTH, sizeof(*frames));
	const struct profile_key *theirs = NULL, *ours = NULL;

	if (!places || !frames)
		return -ENOMEM;
	for (size_t i = 0; i < from->nr_frames; i++) {
		int frame = profile__frame(into, &from->frames[i]);

		if (frame < 0)
			return frame;
		places[i] = frame;
	}
	for (size_t i = 0; i < from->nr_stacks; i++) {
		const struct profile_stack *stack = &from->stacks[i];
		int index;

		if (TAKE(theirs, stack->key) != stack->key)
			ours = profile__key(into, theirs);
		for (uint32_t f = 0; f < stack->depth; f++)
			frames[f] = places[stack->frames[f]];
		index = ours ? profile__stack(into, ours, frames, stack->depth) : -ENOMEM;
		if (index < 0)
			return index;
		into->stacks[index].samples += stack->samples;
		for (size_t m = 0; m < from->nr_members; m++)
			into->members[members[m]].weights[index] += from->members[m].weights[i];
	}
	return 0;
}

int profile__merge(struct profile *into, const struct profile *from)
{
	autofree size_t *members = calloc(from->nr_members + 1, sizeof(*members));
	int ret = members ? merge_members(into, from, members) : -ENOMEM;

	ret = ret ?: merge_stacks(into, from, members);
	ret = ret ?: strings__add_all(&into->hosts, &from->hosts);
	for (size_t i = 0; !ret && i < from->fallbacks.count; i++)
		ret = profile__add_fallback(into, from->fallbacks.items[i]);
	for (size_t i = 0; !ret && i < from->metric_notes.count; i++)
		ret = profile__define_metric(into, from->metric_notes.items[i]);
	for (size_t i = 0; !ret && i < from->kills.count; i++)
		ret = profile__add_kill(into, from->kills.items[i]);
	for (size_t i = 0; !ret && i < from->nr_censuses; i++) {
		struct census *census = ARRAY_APPEND(into->censuses, into->nr_censuses);

		if (!census)
			return -ENOMEM;
		*census = from->censuses[i];
	}
	for (size_t i = 0; !ret && i < from->nr_covered; i++)
		ret = profile__cover(into, from->covered[i]);
	for (size_t i = 0; !ret && into->step && i < from->nr_slots; i++)
		ret = add_to_slot(into, from->slots[i].start, &from->slots[i].quality);
	if (ret)
		return ret;
	quality__add(&into->quality, &from->quality);
	into->samples += from->samples;
	into->nr_files += from->nr_files;
	into->has_clock &= from->has_clock;
	into->now = MIN(into->now, from->now);
	return 0;
}

int profile__find_member(const struct profile *profile, const char *name)
{
	int found = -1;

	for (size_t i = 0; i < profile->nr_members; i++) {
		if (!strcmp(profile->members[i].name, name))
			return i;
		if (found < 0 && !profile->members[i].hidden &&
		    event__is_named(profile->members[i].name, name))
			found = i;
	}
	return found;
}

bool profile__estimates(const struct profile *profile, struct buf *text)
{
	const size_t most = 8;
	size_t count = 0;

	for (size_t i = 0; i < profile->nr_members; i++)
		if (profile->members[i].read && count++ < most)
			buf__printf(text, "%s%s", text->size ? ", " : "", profile->members[i].name);
	if (count > most)
		buf__printf(text, " and %zu more", count - most);
	if (text->size)
		buf__printf(text,
			    ": only read at another event's samples, so totals are exact, but "
			    "their split by code is an estimate");
	return text->size && !text->failed;
}
