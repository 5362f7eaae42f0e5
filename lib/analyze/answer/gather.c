// SPDX-License-Identifier: GPL-2.0-only
/*
 * The parts of one slot are summed by number first, and only those sums become rows of the profile.
 * Exact sums go by the profile's frames, and stacks by their source's ids.
 */
#include "analyze/answer/gather.h"

#include "analyze/history/dictionary.h"
#include "analyze/history/key.h"
#include "analyze/profile/levels.h"
#include "base/compare.h"
#include "base/numbers.h"
#include "code/symbols/unnamed.h"

struct frame_rank {
	uint64_t total, peak;
	uint64_t slot, in_slot; /* the last one seen, and its weight there */
	bool kept;
	uint32_t rest; /* if it is not: from 1, a frame to count for in place of all the others' */
};

bool gathering__needs_ranking(const struct gathering *gathering)
{
	return gathering->profile->step && gathering->query->max_functions &&
	       gathering->flags & PROFILE_BY_FUNCTION && !gathering__needs_stacks(gathering);
}

unsigned int gathering__tables(const struct gathering *gathering)
{
	if (gathering__needs_stacks(gathering))
		return 1 << TABLE_OWN | 1 << TABLE_STACKS;
	return 1 << TABLE_OWN | (gathering->flags & PROFILE_TOTALS ? 1 << TABLE_CALLERS : 0);
}

static uint64_t slot_of(const struct profile *profile, const struct history_part *part)
{
	return profile->step ? part->extent.since - part->extent.since % profile->step : 0;
}

static int rank_table(struct part_reader *reader, const struct sums *sums, struct column_source by,
		      uint64_t slot, struct error *err)
{
	struct frame_ranking *ranking = &reader->gathering->ranking;

	for (size_t row = 0; row < sums->count; row++) {
		uint32_t frame = part_reader__frame(reader, sums->ids[row], err);
		uint64_t weight = sums__at(sums, row)[by.column] * by.factor;
		struct frame_rank *rank;

		if (frame == FRAME_UNKNOWN)
			return -err->code;
		if (frame == FRAME_UNUSED || frame & FRAME_IS_EXCESS)
			continue;
		while (frame - FIRST_FRAME >= ranking->count)
			if (!ARRAY_APPEND(ranking->frames, ranking->count))
				return error__oom(err);
		rank = &ranking->frames[frame - FIRST_FRAME];
		rank->in_slot = (TAKE(rank->slot, slot) == slot ? rank->in_slot : 0) + weight;
		rank->total += weight;
		rank->peak = MAX(rank->peak, rank->in_slot);
	}
	return 0;
}

static int by_rank(const void *left, const void *right, void *by_peak)
{
	const struct frame_rank *a = *(struct frame_rank *const *)left;
	const struct frame_rank *b = *(struct frame_rank *const *)right;

	return *(int *)by_peak ? COMPARE(b->peak, a->peak) : COMPARE(b->total, a->total);
}

/* What is left of a build's unnamed functions stays apart, for a question that joins them. */
static int find_rest(struct profile *profile, size_t frame)
{
	const char *place = profile->frames[frame].place;
	char build[PLACE_TEXT];
	int rest;

	if (!place)
		return 0;
	rest = profile__frame(profile,
			      &(struct location){ .binary = profile->frames[frame].binary,
						  .function = OTHER_NAME,
						  .place = code_place__build(place, build) });
	return rest < 0 ? rest : rest + 1;
}

/*
 * Half of the places go to the heaviest of all, and the rest to the heaviest in any one slot. A
 * name is kept in every binary or in none, or it would seem to come and go with a program's
 * versions.
 */
int gathering__end_ranking(struct gathering *gathering, struct error *err)
{
	struct frame_ranking *ranking = &gathering->ranking;
	autofree struct frame_rank **order = calloc(ranking->count + 1, sizeof(void *));
	__attribute__((cleanup(numbers__clear))) struct numbers *names = NULL;
	size_t most = gathering->query->max_functions, kept = 0;
	int other = ranking->count ? profile__frame(gathering->profile,
						    &(struct location){ .binary = OTHER_NAME,
									.function = OTHER_NAME }) :
				     0;

	if (!order || other < 0)
		return error__oom(err);
	ranking->other = other;
	for (size_t i = 0; i < ranking->count; i++) {
		other = gathering->flags & PROFILE_JOINS_BUILDS ? find_rest(gathering->profile, i) :
								  0;
		if (other < 0)
			return error__oom(err);
		ranking->frames[i].rest = other;
		order[i] = &ranking->frames[i];
	}
	/* The summaries are about to be counted again. */
	for (size_t i = 0; i < gathering->profile->nr_sets; i++)
		gathering->profile->sets[i].samples = 0;
	for (int by_peak = 0; by_peak < 2; by_peak++) {
		qsort_r(order, ranking->count, sizeof(void *), by_rank, &by_peak);
		for (size_t i = 0; i < ranking->count; i++) {
			const char *name =
				gathering->profile->frames[order[i] - ranking->frames].function;
			uint64_t *has_place = numbers__get(&names, &name, sizeof(name));

			if (!has_place)
				return error__oom(err);
			if (kept < (by_peak ? most : (most + 1) / 2))
				kept += !TAKE(*has_place, true);
			order[i]->kept = *has_place;
		}
	}
	return 0;
}

static bool is_kept(const struct frame_ranking *ranking, uint32_t frame)
{
	return !ranking->count || (frame < ranking->count && ranking->frames[frame].kept);
}

static int add_exact(struct part_reader *reader, struct sums *into, const struct sums *from,
		     bool own, struct error *err)
{
	const struct frame_ranking *ranking = &reader->gathering->ranking;
	uint64_t others[MAX_SUMS_WIDTH], *sums = NULL;
	bool has_others = false;
	uint32_t last = 0;

	memset(others, 0, from->width * sizeof(*others));
	for (size_t row = 0; row < from->count; row++) {
		uint32_t code = part_reader__frame(reader, from->ids[row], err);
		uint32_t frame = (code & ~FRAME_IS_EXCESS) - FIRST_FRAME;
		const uint64_t *values = sums__at(from, row);

		if (code == FRAME_UNKNOWN)
			return -err->code;
		if (code == FRAME_UNUSED)
			continue;
		if (is_kept(ranking, frame)) {
			sums = code == last ? sums : sums__row(into, frame);
		} else if (own && frame < ranking->count && ranking->frames[frame].rest) {
			sums = sums__row(into, ranking->frames[frame].rest - 1);
		} else {
			sums = others;
			has_others = true;
		}
		if (!sums)
			return error__oom(err);
		last = code;
		for (size_t i = 0; i < from->width; i++)
			sums[i] += code & FRAME_IS_EXCESS ? -values[i] : values[i];
	}
	return own && has_others && sums__add(into, ranking->other, others) ? error__oom(err) : 0;
}

/* A member's own samples count as its leader's do. */
static int count_fates(struct part_reader *reader, const struct key_group *group,
		       const struct sums *own, struct error *err)
{
	struct gathering *gathering = reader->gathering;

	for (size_t row = 0; row < own->count; row++) {
		const uint64_t *values = sums__at(own, row);
		uint64_t *samples;

		if (part_reader__frame(reader, own->ids[row], err) == FRAME_UNKNOWN)
			return -err->code;
		if (reader->fates[own->ids[row]] == FATE_AS_STORED)
			continue;
		samples = &gathering->late.samples[reader->fates[own->ids[row]]];
		*samples += values[0];
		for (size_t i = 1; i < own->width; i++) {
			const struct profile_member *member =
				&gathering->profile->members[group->members[i - 1]];

			if (member->hidden && *member->name == *SAMPLES_OF)
				*samples += values[i];
		}
	}
	return 0;
}

int part_reader__add(struct part_reader *reader, struct key_group *group, enum summary_table table,
		     const struct sums *rows, struct error *err)
{
	if (table == TABLE_OWN && !reader->gathering->finds_repeats &&
	    count_fates(reader, group, rows, err))
		return -err->code;
	if (!gathering__needs_stacks(reader->gathering))
		return add_exact(reader, &group->tables[table], rows, table == TABLE_OWN, err);
	return sums__merge(&group->tables[table], rows) ? error__oom(err) : 0;
}

static int add_head(struct part_reader *reader, const struct history_part *part, bool ends_slot,
		    const struct summary *summary, struct quality *quality)
{
	struct profile *profile = reader->gathering->profile;
	struct census census = { reader->origin,
				 reader->gathering->folder,
				 slot_of(profile, part),
				 part->extent,
				 TAKE(quality->counts[QUALITY_EXPLAINED], 0),
				 TAKE(quality->counts[QUALITY_RESIDENT], 0) };
	int ret;

	/* One that comes twice replaces itself. */
	if (ends_slot && !(reader->census = profile__add_census(profile, census)))
		return -ENOMEM;
	if (reader->gathering->finds_repeats)
		return 0;
	ret = profile__add_quality(profile, census.slot, quality);
	profile->nr_summaries++;
	profile->resolution = MAX(profile->resolution, resolution__length(part->resolution));
	for (size_t i = 0; !ret && i < summary->nr_spans; i++)
		ret = profile__cover(profile, summary->spans[i]);
	return ret;
}

static int read_part(struct part_reader *reader, const struct history_part *part, bool ranking,
		     bool ends_slot, struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	struct profile *profile = reader->gathering->profile;
	unsigned int tables = gathering__tables(reader->gathering);
	struct quality quality;
	int ret = history__load(reader->history, part, tables, &summary, err) ?:
			  part_reader__counts(reader, &summary, &quality, err);

	if (ret <= 0)
		return ret;
	ret = 0;
	if (!ranking && add_head(reader, part, ends_slot, &summary, &quality))
		return error__oom(err);
	for (size_t i = 0; !ret && i < summary.nr_blocks; i++) {
		struct key_group *group;

		ret = part_reader__group(reader, &summary.blocks[i], &group, err);
		for (size_t table = 0; !ret && group && table < NR_SUMMARY_TABLES; table++) {
			const struct sums *rows = &summary.blocks[i].tables[table];

			if (!(tables & 1 << table) || (group->key.census && !ends_slot))
				continue;
			if (ranking)
				ret = rank_table(reader, rows, group->ranked,
						 slot_of(profile, part), err);
			else
				ret = part_reader__add(reader, group, table, rows, err);
		}
	}
	return ret;
}

static int add_row(struct profile *profile, const struct key_group *group,
		   const struct profile_key *key, const uint32_t *frames, size_t depth,
		   const uint64_t *values)
{
	int stack = key ? profile__stack(profile, key, frames, depth) : -ENOMEM;

	if (stack < 0)
		return stack;
	profile__add_samples(profile, stack, values[0]);
	for (size_t i = 1; i < group->tables->width; i++)
		profile__add_weight(profile, stack, group->members[i - 1], values[i], values[0]);
	return 0;
}

/* Each function counted once for its frame, so one is taken off for each after the first. */
static int take_off_repeats(struct part_reader *reader, const struct key_group *group,
			    const struct profile_key *key, const uint32_t *functions, size_t depth,
			    const uint64_t *values, struct error *err)
{
	uint64_t *pairs = buf__reserve(&reader->sorted, depth * sizeof(*pairs));
	uint64_t negative[MAX_SUMS_WIDTH] = { 0 };
	size_t count = 0, nr_late = 0;

	if (!pairs)
		return error__oom(err);
	for (size_t i = 0; i < depth; i++) {
		uint64_t code = part_reader__frame(reader, functions[i], err);

		if (code == FRAME_UNKNOWN)
			return -err->code;
		nr_late += reader->fates[functions[i]] >= FIRST_LATE_FATE;
		if (reader->fates[functions[i]] != FATE_UNNAMED)
			pairs[count++] = code << 32 | functions[i];
	}
	if (!nr_late)
		return 0;
	qsort(pairs, count, sizeof(*pairs), compare_u64);
	for (size_t i = 0; i < group->tables->width; i++)
		negative[i] = -values[i];
	for (size_t i = 1; i < count; i++) {
		uint32_t frame = (pairs[i] >> 32) - FIRST_FRAME;

		if (pairs[i] == pairs[i - 1] || pairs[i] >> 32 != pairs[i - 1] >> 32)
			continue;
		if (frame >= reader->gathering->profile->nr_frames)
			return reader->refuse(reader, err);
		if (is_kept(&reader->gathering->ranking, frame) &&
		    add_row(reader->gathering->profile, group, key, &frame, 1, negative))
			return error__oom(err);
	}
	return 0;
}

/* Turns the functions into frames in place. */
static int add_stack(struct part_reader *reader, const struct key_group *group,
		     const struct profile_key *key, uint32_t *frames, size_t depth,
		     const uint64_t *values, struct error *err)
{
	const struct gathering *gathering = reader->gathering;
	int ret;

	if (gathering->finds_repeats)
		return take_off_repeats(reader, group, key, frames, depth, values, err);
	for (size_t i = 0; i < depth; i++) {
		uint32_t code = part_reader__frame(reader, frames[i], err);

		if (code == FRAME_UNKNOWN)
			return -err->code;
		if (code == FRAME_UNUSED)
			return reader->refuse(reader, err);
		frames[i] = code - FIRST_FRAME;
	}
	ret = profile__passes(gathering->profile, &gathering->query->filter, frames, depth);
	if (ret > 0)
		ret = add_row(gathering->profile, group, key, frames,
			      gathering->flags & PROFILE_LEAF_ONLY ? 1 : depth, values);
	return ret ? error__oom(err) : 0;
}

/* What a leaf has beyond its stacks was folded down to the leaf alone. */
static int flush_stacks(struct part_reader *reader, struct key_group *group,
			const struct profile_key *key, struct error *err)
{
	struct sums *own = &group->tables[TABLE_OWN], *stacks = &group->tables[TABLE_STACKS];
	int ret = 0;

	for (size_t row = 0; !ret && row < stacks->count; row++) {
		const uint64_t *values = sums__at(stacks, row);
		uint32_t *functions;
		uint64_t *rest;

		reader->stack.size = 0;
		if (reader->read_stack(reader, stacks->ids[row], &reader->stack, err))
			return -err->code;
		functions = (uint32_t *)reader->stack.data;
		rest = sums__row(own, functions[0]);
		if (!rest)
			return error__oom(err);
		if (rest[0] < values[0])
			return reader->refuse(reader, err);
		for (size_t i = 0; i < own->width; i++)
			rest[i] -= values[i];
		ret = add_stack(reader, group, key, functions,
				reader->stack.size / sizeof(*functions), values, err);
	}
	for (size_t row = 0; !ret && row < own->count; row++) {
		uint32_t functions[] = { own->ids[row], FOLDED_FUNCTION };
		const uint64_t *rest = sums__at(own, row);
		uint64_t any = 0;

		for (size_t i = 0; i < own->width; i++)
			any |= rest[i];
		if (any && !own->ids[row])
			return reader->refuse(reader, err);
		ret = any ? add_stack(reader, group, key, functions, 2, rest, err) : 0;
	}
	return ret;
}

static int flush_group(struct part_reader *reader, struct key_group *group, uint64_t slot,
		       struct error *err)
{
	struct profile *profile = reader->gathering->profile;
	struct profile_key key = group->key;

	key.slot = slot;
	key.caller_only = reader->gathering->finds_repeats;
	key.census = key.census ? reader->census ?: CENSUS_SETTLED : 0;
	if (gathering__needs_stacks(reader->gathering))
		return flush_stacks(reader, group, profile__key(profile, &key), err);
	for (size_t table = TABLE_OWN; table <= TABLE_CALLERS; table++) {
		const struct sums *sums = &group->tables[table];
		const struct profile_key *kept;

		key.caller_only = table == TABLE_CALLERS;
		kept = sums->count ? profile__key(profile, &key) : NULL;
		for (size_t row = 0; row < sums->count; row++)
			if (add_row(profile, group, kept, &sums->ids[row], 1, sums__at(sums, row)))
				return error__oom(err);
	}
	return 0;
}

int part_reader__flush(struct part_reader *reader, uint64_t slot, struct error *err)
{
	for (size_t i = 0; i < reader->nr_groups; i++) {
		struct sums *tables = reader->groups[i].tables;

		if (!tables[TABLE_OWN].count && !tables[TABLE_CALLERS].count &&
		    !tables[TABLE_STACKS].count)
			continue;
		if (flush_group(reader, &reader->groups[i], slot, err))
			return -err->code;
		/* Clearing takes as long as the index is, which one large key may have grown. */
		for (struct sums *sums = tables; sums < tables + NR_SUMMARY_TABLES; sums++)
			(sums->index_size > 64 * sums->count ? sums__release : sums__clear)(sums);
	}
	return 0;
}

int gathering__read(struct gathering *gathering, struct history *history,
		    const struct history_parts *parts, bool ranking, struct error *err)
{
	const char *doing = ranking ? "Ranking functions" : "Reading summaries";
	autopart_reader struct part_reader reader = { 0 };
	int ret = part_reader__begin(&reader, gathering, history, err);

	for (size_t i = 0; !ret && i < parts->count; i++) {
		uint64_t slot = slot_of(gathering->profile, &parts->items[i]);
		bool ends_slot = i + 1 == parts->count ||
				 slot_of(gathering->profile, &parts->items[i + 1]) != slot;

		ret = observer__progress(&gathering->query->observer, doing, i, parts->count, err);
		ret = ret ?: read_part(&reader, &parts->items[i], ranking, ends_slot, err);
		if (!ret && ends_slot)
			ret = part_reader__flush(&reader, slot, err);
	}
	return ret;
}

void gathering__release(struct gathering *gathering)
{
	free(gathering->ranking.frames);
	strings__release(&gathering->notices);
	late_names__release(&gathering->late);
	*gathering = (struct gathering){ 0 };
}
