// SPDX-License-Identifier: GPL-2.0-only
/*
 * The parts of one slot are summed by number first, and only those sums become rows of the profile.
 * Exact sums go by the profile's frames, and stacks by the dictionary's paths.
 */
#include "analyze/answer/gather.h"

#include "analyze/history/key.h"
#include "analyze/history/path.h"
#include "base/numbers.h"

struct frame_rank {
	uint64_t total, peak;
	uint64_t slot, in_slot; /* the last one seen, and its weight there */
	bool kept;
};

struct slot_adder {
	struct part_reader reader;
	struct profile *profile;
	uint64_t slot;
	uint32_t other; /* the frame for those that the ranking does not keep */
	struct buf steps;
	uint32_t frames[MAX_PATH_LENGTH + 1];
};

bool gathering__needs_ranking(const struct gathering *gathering)
{
	return gathering->profile->step && gathering->query->max_functions &&
	       gathering->flags & PROFILE_BY_FUNCTION && !gathering__needs_stacks(gathering);
}

static unsigned int tables_needed(const struct gathering *gathering)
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

static int rank_part(struct part_reader *reader, const struct history_part *part, struct error *err)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	struct quality quality;
	int ret =
		history__load(reader->history, part, tables_needed(reader->gathering), &summary, err) ?:
			part_reader__counts(reader, &summary, &quality, err);

	for (size_t i = 0; ret > 0 && i < summary.nr_blocks; i++) {
		struct key_group *group;

		if (part_reader__group(reader, &summary.blocks[i], &group, err))
			return -err->code;
		for (size_t table = TABLE_OWN; group && table <= TABLE_CALLERS; table++)
			if (rank_table(reader, &summary.blocks[i].tables[table], group->ranked,
				       slot_of(reader->gathering->profile, part), err))
				return -err->code;
	}
	return MIN(ret, 0);
}

int gathering__rank(struct gathering *gathering, struct history *history,
		    const struct history_parts *parts, struct error *err)
{
	autopart_reader struct part_reader reader = { 0 };
	int ret = part_reader__begin(&reader, gathering, history, err);

	for (size_t i = 0; !ret && i < parts->count; i++)
		ret = observer__progress(&gathering->query->observer, "Ranking functions", i, parts->count, err) ?:
			      rank_part(&reader, &parts->items[i], err);
	return ret;
}

static int by_rank(const void *left, const void *right, void *by_peak)
{
	const struct frame_rank *a = *(struct frame_rank *const *)left;
	const struct frame_rank *b = *(struct frame_rank *const *)right;

	return *(int *)by_peak ? (a->peak < b->peak) - (a->peak > b->peak) :
				 (a->total < b->total) - (a->total > b->total);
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

	if (!order)
		return error__oom(err);
	for (size_t i = 0; i < ranking->count; i++)
		order[i] = &ranking->frames[i];
	/* The summaries are about to be counted again. */
	for (size_t i = 0; i < gathering->profile->sets.count; i++)
		gathering->profile->sets.items[i].samples = 0;
	for (int by_peak = 0; by_peak < 2; by_peak++) {
		qsort_r(order, ranking->count, sizeof(void *), by_rank, &by_peak);
		for (size_t i = 0; i < ranking->count; i++) {
			const char *name =
				gathering->profile->frames[order[i] - ranking->frames].function;
			uint64_t *is_kept = numbers__get(&names, &name, sizeof(name));

			if (!is_kept)
				return error__oom(err);
			if (kept < (by_peak ? most : (most + 1) / 2))
				kept += !TAKE(*is_kept, true);
			order[i]->kept = *is_kept;
		}
	}
	return 0;
}

static int add_exact(struct slot_adder *adder, struct sums *into, const struct sums *from, bool own,
		     struct error *err)
{
	const struct frame_ranking *ranking = &adder->reader.gathering->ranking;
	uint64_t others[MAX_SUMS_WIDTH], *sums = NULL;
	bool has_others = false;
	uint32_t last = 0;

	memset(others, 0, from->width * sizeof(*others));
	for (size_t row = 0; row < from->count; row++) {
		uint32_t code = part_reader__frame(&adder->reader, from->ids[row], err);
		uint32_t frame = (code & ~FRAME_IS_EXCESS) - FIRST_FRAME;
		const uint64_t *values = sums__at(from, row);

		if (code == FRAME_UNKNOWN)
			return -err->code;
		if (code == FRAME_UNUSED)
			continue;
		if (ranking->count && (frame >= ranking->count || !ranking->frames[frame].kept)) {
			sums = others;
			has_others = true;
		} else if (code != last && !(sums = sums__row(into, frame))) {
			return error__oom(err);
		}
		last = code;
		for (size_t i = 0; sums && i < from->width; i++)
			sums[i] += code & FRAME_IS_EXCESS ? -values[i] : values[i];
	}
	return own && has_others && sums__add(into, adder->other, others) ? error__oom(err) : 0;
}

static int add_block(struct slot_adder *adder, const struct summary_block *block, struct error *err)
{
	const struct gathering *gathering = adder->reader.gathering;
	const struct sums *tables = block->tables;
	struct key_group *group;
	int ret = part_reader__group(&adder->reader, block, &group, err);

	if (ret || !group)
		return ret;
	if (!gathering__needs_stacks(gathering))
		return add_exact(adder, &group->tables[TABLE_OWN], &tables[TABLE_OWN], true, err) ?:
			       add_exact(adder, &group->tables[TABLE_CALLERS],
					 &tables[TABLE_CALLERS], false, err);
	return sums__merge(&group->tables[TABLE_OWN], &tables[TABLE_OWN]) ||
			       sums__merge(&group->tables[TABLE_STACKS], &tables[TABLE_STACKS]) ?
		       error__oom(err) :
		       0;
}

static int add_part(struct slot_adder *adder, const struct history_part *part, struct error *err)
{
	const struct gathering *gathering = adder->reader.gathering;
	autosummary struct summary summary = EMPTY_SUMMARY;
	struct profile *profile = adder->profile;
	struct quality quality;
	int ret =
		history__load(adder->reader.history, part, tables_needed(gathering), &summary, err) ?:
			part_reader__counts(&adder->reader, &summary, &quality, err);

	if (ret <= 0)
		return ret;
	profile->nr_summaries++;
	profile->resolution = MAX(profile->resolution, resolution__length(part->resolution));
	ret = profile__add_quality(profile, adder->slot, &quality);
	for (size_t i = 0; !ret && i < summary.nr_spans; i++)
		ret = profile__cover(profile, summary.spans[i]);
	ret = ret ? error__oom(err) : 0;
	for (size_t i = 0; !ret && i < summary.nr_blocks; i++)
		ret = add_block(adder, &summary.blocks[i], err);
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
		profile__add_weight(profile, stack, group->layout->members[i - 1], values[i],
				    values[0]);
	return 0;
}

static int add_path(struct slot_adder *adder, const struct key_group *group,
		    const struct profile_key *key, const uint32_t *steps, size_t length,
		    const uint64_t *values, struct error *err)
{
	const struct gathering *gathering = adder->reader.gathering;
	size_t depth = path__to_stack(steps, length, adder->frames);
	int ret;

	for (size_t i = 0; i < depth; i++) {
		uint32_t code = part_reader__frame(&adder->reader, adder->frames[i], err);

		if (code == FRAME_UNKNOWN)
			return -err->code;
		if (code == FRAME_UNUSED)
			return database__explain(&adder->reader.history->database, -EBADMSG, err);
		adder->frames[i] = code - FIRST_FRAME;
	}
	ret = profile__passes(adder->profile, &gathering->query->filter, adder->frames, depth);
	if (ret > 0)
		ret = add_row(adder->profile, group, key, adder->frames,
			      gathering->flags & PROFILE_LEAF_ONLY ? 1 : depth, values);
	return ret ? error__oom(err) : 0;
}

static int flush_stacks(struct slot_adder *adder, struct key_group *group,
			const struct profile_key *key, struct error *err)
{
	struct sums *own = &group->tables[TABLE_OWN], *stacks = &group->tables[TABLE_STACKS];
	int ret = 0;

	for (size_t row = 0, length; !ret && row < stacks->count; row++) {
		const uint32_t *steps;
		uint64_t *rest;

		adder->steps.size = 0;
		if (dictionary__path(&adder->reader.history->dictionary, stacks->ids[row],
				     &adder->steps, &length, err))
			return -err->code;
		steps = (const uint32_t *)adder->steps.data;
		rest = sums__row(own, steps[0]);
		if (!rest)
			return error__oom(err);
		for (size_t i = 0; i < own->width; i++)
			rest[i] -= sums__at(stacks, row)[i];
		ret = add_path(adder, group, key, steps, length, sums__at(stacks, row), err);
	}
	for (size_t row = 0; !ret && row < own->count; row++) {
		const uint64_t *rest = sums__at(own, row);
		uint64_t any = 0;

		for (size_t i = 0; i < own->width; i++)
			any |= rest[i];
		if (any && !own->ids[row])
			return database__explain(&adder->reader.history->database, -EBADMSG, err);
		ret = any ? add_path(adder, group, key, &own->ids[row], 1, rest, err) : 0;
	}
	return ret;
}

static int flush_group(struct slot_adder *adder, struct key_group *group, struct error *err)
{
	struct profile_key key = group->key;

	key.slot = adder->slot;
	if (gathering__needs_stacks(adder->reader.gathering))
		return flush_stacks(adder, group, profile__key(adder->profile, &key), err);
	for (size_t table = TABLE_OWN; table <= TABLE_CALLERS; table++) {
		const struct sums *sums = &group->tables[table];
		const struct profile_key *kept;

		key.caller_only = table == TABLE_CALLERS;
		kept = sums->count ? profile__key(adder->profile, &key) : NULL;
		for (size_t row = 0; row < sums->count; row++)
			if (add_row(adder->profile, group, kept, &sums->ids[row], 1,
				    sums__at(sums, row)))
				return error__oom(err);
	}
	return 0;
}

static int flush(struct slot_adder *adder, struct error *err)
{
	for (size_t i = 0; i < adder->reader.nr_groups; i++) {
		struct key_group *group = &adder->reader.groups[i];

		if (group->tables[TABLE_OWN].count && flush_group(adder, group, err))
			return -err->code;
		for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
			sums__clear(&group->tables[table]);
	}
	return 0;
}

int gathering__add(struct gathering *gathering, struct history *history,
		   const struct history_parts *parts, struct error *err)
{
	static const struct location other = { .binary = OTHER_NAME, .function = OTHER_NAME };
	autofree struct slot_adder *adder = calloc(1, sizeof(*adder));
	int ret = gathering->ranking.count ? profile__frame(gathering->profile, &other) : 0;

	if (!adder || ret < 0)
		return error__oom(err);
	adder->profile = gathering->profile;
	adder->other = ret;
	ret = part_reader__begin(&adder->reader, gathering, history, err);
	for (size_t i = 0; !ret && i < parts->count; i++) {
		adder->slot = slot_of(adder->profile, &parts->items[i]);
		ret = observer__progress(&gathering->query->observer, "Reading summaries", i, parts->count, err) ?:
			      add_part(adder, &parts->items[i], err);
		if (!ret && (i + 1 == parts->count ||
			     slot_of(adder->profile, &parts->items[i + 1]) != adder->slot))
			ret = flush(adder, err);
	}
	part_reader__release(&adder->reader);
	buf__release(&adder->steps);
	return ret;
}

void gathering__release(struct gathering *gathering)
{
	free(gathering->ranking.frames);
	strings__release(&gathering->notices);
	*gathering = (struct gathering){ 0 };
}
