// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/levels.h"

#include <inttypes.h>
#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/compare.h"

/* One file of a session ends as the next begins, give or take this much. */
#define SEAM SEC
/* No answer has more slots than this, so a file that has is given only its last. */
#define MOST_SLOTS 20000
/* Less memory has too few samples for a share. */
#define LEAST_FIGURE_KIB 4096

uint64_t census__folder(const char *path, size_t length)
{
	return XXH64(path, length, 0);
}

static uint64_t id_of(const struct census *census)
{
	return XXH64(census, offsetof(struct census, explained), 0) | 2;
}

uint64_t profile__add_census(struct profile *profile, struct census census)
{
	struct census *added = ARRAY_APPEND(profile->censuses, profile->nr_censuses);

	if (added)
		*added = census;
	return added ? id_of(added) : 0;
}

static int by_moment(const void *left, const void *right)
{
	const struct census *a = left, *b = right;

	return COMPARE(a->slot, b->slot)	     ?:
		       COMPARE(a->origin, b->origin) ?:
						       COMPARE(a->known.until, b->known.until);
}

/* Two folders with one origin are a session and its copy, unless they recorded at the same time. */
static bool is_last(const struct census *census, const struct census *end)
{
	for (const struct census *later = census + 1;
	     later < end && later->slot == census->slot && later->origin == census->origin; later++)
		if (later->folder == census->folder ||
		    (later->known.since > census->known.since &&
		     later->known.since + SEAM >= census->known.until))
			return false;
	return true;
}

static int count_figures(struct profile *profile, const struct census *census)
{
	struct quality figures = { .counts = { [QUALITY_EXPLAINED] = census->explained,
					       [QUALITY_RESIDENT] = census->figure } };
	struct quality whole = profile->quality;
	int ret = profile__add_quality(profile, census->slot, &figures);

	if (census->slot != profile->level_slot)
		profile->quality = whole;
	return ret;
}

static bool is_kept(void *kept, const struct profile_key *key)
{
	return key->census <= CENSUS_SETTLED ||
	       numbers__find(kept, &key->census, sizeof(key->census));
}

int profile__settle_levels(struct profile *profile)
{
	__attribute__((cleanup(numbers__clear))) struct numbers *kept = NULL;
	size_t count = TAKE(profile->nr_censuses, 0);
	autofree struct census *all = TAKE_PTR(profile->censuses);
	int member = profile__find_member(profile, HELD_EVENT);
	uint64_t last =
		profile->nr_covered ? profile->covered[profile->nr_covered - 1].until - 1 : 0;

	if (member < 0)
		return 0;
	if (count) {
		qsort(all, count, sizeof(*all), by_moment);
		last = all[count - 1].slot;
	}
	profile->level_slot = profile->step ? last - last % profile->step : 0;
	for (const struct census *census = all; count && census < all + count; census++)
		if (is_last(census, all + count) &&
		    (!numbers__get(&kept, &(uint64_t){ id_of(census) }, sizeof(uint64_t)) ||
		     count_figures(profile, census)))
			return -ENOMEM;

	for (size_t i = 0; i < profile->nr_stacks; i++) {
		const struct profile_stack *stack = &profile->stacks[i];

		if (stack->key->caller_only ||
		    (is_kept(kept, stack->key) && profile__in_whole(profile, stack->key)))
			continue;
		profile->samples -= stack->samples;
		profile->members[member].samples -= stack->samples;
		profile->members[member].total -= profile->members[member].weights[i];
	}
	return profile__keep_stacks(profile, is_kept, kept);
}

double profile__explained_share(const struct profile *profile)
{
	const uint64_t *counts = profile->quality.counts;

	return counts[QUALITY_RESIDENT] >= LEAST_FIGURE_KIB ?
		       share_of(counts[QUALITY_EXPLAINED], counts[QUALITY_RESIDENT]) :
		       NAN;
}

bool profile__explain_memory(const struct profile *profile, struct buf *text)
{
	double share = profile__explained_share(profile);
	bool has_level = false, has_bytes = false;

	for (size_t i = 0; i < profile->nr_members; i++) {
		has_level |= member__is_level(&profile->members[i]);
		has_bytes |= member__is_bytes(&profile->members[i]);
	}
	if (has_level && !isnan(share))
		buf__printf(text,
			    HELD_EVENT " explains %.0f%% of the anonymous and shared memory; ",
			    100 * share);
	if (has_bytes)
		buf__printf(text, MEMORY_CAVEAT);
	return has_bytes && !text->failed;
}

struct kill kill__read(const char *text)
{
	char *rest;
	struct kill kill = { .time = strtoull(text, &rest, 10) };

	kill.pid = (int)strtol(rest, &rest, 10);
	kill.comm = rest + !!*rest;
	return kill;
}

struct stated_stack {
	const struct profile_key *key;
	const uint32_t *frames;
	uint32_t depth;
	uint64_t bytes, pages;
};

/* This only spares work: a sealed file that begins before a slot's end has a later census. */
static bool is_outdone(const struct level_reader *reader, const struct chosen_file *file,
		       uint64_t slot_end)
{
	const struct chosen_file *end = reader->selection->files + reader->selection->nr_files;

	for (const struct chosen_file *later = file + 1;
	     later < end && later->span.since < slot_end; later++)
		if (later->series == file->series && later->ended && !later->beside &&
		    later->span.until > file->span.until)
			return true;
	return false;
}

static int add_census(struct level_reader *reader, const struct chosen_file *file, uint64_t slot,
		      uint64_t moment)
{
	const char *end =
		(file->recorded ? strrchr(file->path, '/') : NULL) ?: strchr(file->path, '\0');
	struct profile *profile = reader->profile;
	int member = profile__find_member(profile, HELD_EVENT);
	const struct profile_key *theirs = NULL, *key = NULL;
	uint64_t id = profile__add_census(
		profile, (struct census){ file->origin,
					  census__folder(file->path, end - file->path),
					  slot,
					  { file->span.since, moment },
					  reader->explained >> 10,
					  reader->figure >> 10 });

	for (const struct stated_stack *stack = reader->stacks;
	     id && member >= 0 && stack && stack < reader->stacks + reader->nr_stacks; stack++) {
		struct profile_key wanted = *stack->key;
		int index;

		if (!stack->bytes)
			continue;
		wanted.slot = slot;
		wanted.census = id;
		if (TAKE(theirs, stack->key) != stack->key)
			key = profile__key(profile, &wanted);
		index = key ? profile__stack(profile, key, stack->frames, stack->depth) : -ENOMEM;
		if (index < 0)
			return index;
		profile__add_samples(profile, index, stack->pages);
		profile__add_weight(profile, index, member, stack->bytes, stack->pages);
	}
	return id ? 0 : -ENOMEM;
}

/* For each slot that has ended by a time; and at the end of the file, for the last one too. */
static int add_censuses(struct level_reader *reader, const struct replay_file *file, uint64_t time,
			bool at_end)
{
	uint64_t step = reader->profile->step, *done = &reader->done_until;
	int ret = 0;

	*done = MAX(*done, MAX(file->chosen->span.since, file->asked->since));
	if (step && time > *done && (time - *done) / step > MOST_SLOTS)
		*done = time - 1;
	while (!ret && *done < time) {
		uint64_t slot = step ? *done - *done % step : 0;
		uint64_t end = MIN(step ? slot + step : UINT64_MAX, file->asked->until);

		if (end > time && !at_end)
			break;
		*done = MIN(end, time);
		if (reader->is_whole && !is_outdone(reader, file->chosen, end))
			ret = add_census(reader, file->chosen, slot, *done);
	}
	return ret;
}

int level_reader__take(struct level_reader *reader, const struct replay_record *record)
{
	const struct held_note *note = record->note;
	autobuf struct buf kill = { 0 };

	if (add_censuses(reader, record->file, record->wall, false))
		return -ENOMEM;
	reader->last_time = record->wall;
	if (note->kind == HELD_IN_ALL) {
		reader->is_whole = record->steps->selected;
		reader->explained = note->bytes;
		reader->figure = note->figure;
	}
	if (note->kind != HELD_KILL || !record->in_range)
		return 0;
	buf__printf(&kill, "%" PRIu64 " %d %s", record->wall, record->sample->pid,
		    record->values[DIM_COMM]);
	return kill.failed ? -ENOMEM : profile__add_kill(reader->profile, (char *)kill.data);
}

int level_reader__state(struct level_reader *reader, const struct held_note *note,
			const struct profile_key *key, const uint32_t *frames, uint32_t depth)
{
	uint64_t number = note->stack,
		 *place = numbers__get(&reader->places, &number, sizeof(number));

	/* Its stack may have other names by now, which a filter leaves out. */
	if (place && !key) {
		if (*place)
			reader->stacks[*place - 1].bytes = 0;
		return 0;
	}
	frames = interner__add(&reader->frames, frames, depth * sizeof(*frames), NULL);
	if (!place || !frames || (!*place && !ARRAY_APPEND(reader->stacks, reader->nr_stacks)))
		return -ENOMEM;
	*place = *place ?: reader->nr_stacks;
	reader->stacks[*place - 1] =
		(struct stated_stack){ key, frames, depth, note->bytes, note->pages };
	return 0;
}

int level_reader__end_file(struct level_reader *reader, const struct replay_file *file)
{
	uint64_t end = MAX(file->chosen->span.until, reader->last_time + 1);
	int ret;

	/* Whatever a new recorder records, it begins with nothing. */
	reader->is_whole |= file->chosen->restarted && !reader->last_time;
	ret = add_censuses(reader, file, MIN(end, file->asked->until), true);
	level_reader__release(reader);
	return ret;
}

void level_reader__release(struct level_reader *reader)
{
	numbers__clear(&reader->places);
	interner__release(&reader->frames);
	free(reader->stacks);
	*reader = (struct level_reader){ reader->profile, .selection = reader->selection };
}
