// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/summarizer/minutes.h"

#include "analyze/history/growth.h"
#include "analyze/history/tally.h"
#include "analyze/profile/columns.h"
#include "analyze/profile/levels.h"
#include "base/compare.h"

struct adder {
	struct history *history;
	const struct profile *profile;
	const struct strings *notices;
	uint64_t mark;
	struct stack_tally tally;
	size_t *order; /* the stacks, by slot and key */
	size_t next;
};

static int by_key(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct profile_key *a = profile->stacks[*(const size_t *)left].key;
	const struct profile_key *b = profile->stacks[*(const size_t *)right].key;

	return COMPARE(a->slot, b->slot) ?: COMPARE(a, b);
}

static int prepare(struct adder *adder, struct error *err)
{
	const struct profile *profile = adder->profile;

	adder->order = calloc(profile->nr_stacks + 1, sizeof(*adder->order));
	if (!adder->order)
		return error__oom(err);
	for (size_t i = 0; i < profile->nr_stacks; i++)
		adder->order[i] = i;
	qsort_r(adder->order, profile->nr_stacks, sizeof(*adder->order), by_key, (void *)profile);

	for (const struct location *frame = profile->frames;
	     frame < profile->frames + profile->nr_frames; frame++) {
		struct stored_function function = { frame->kind, frame->function, frame->binary,
						    frame->place };

		if (stack_tally__learn(&adder->tally, &function, err))
			return -err->code;
	}
	return 0;
}

static void add_set(struct buf *text, enum key_field field, const struct event_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		key__add(text, field, set->names[i]);
}

/* members gets the profile's member for each weight of a row. */
static struct summary_block *find_block(struct adder *adder, struct summary *summary,
					const struct profile_key *key, size_t *members,
					struct error *err)
{
	const struct profile *profile = adder->profile;
	struct counted_with with = profile__counted_with(profile, key);
	autobuf struct buf text = { 0 };
	struct summary_block *block;
	uint32_t id = 0;

	if (with.group->count >= MAX_SUMS_WIDTH) {
		error__set(err, E2BIG, "a group of over %d members cannot be summarized",
			   MAX_SUMS_WIDTH - 1);
		return NULL;
	}
	for (size_t i = 0; i < with.group->count; i++)
		for (size_t m = 0; m < profile->nr_members + profile->nr_hidden; m++)
			if (profile->members[m].name == with.group->names[i])
				members[i] = m;
	add_set(&text, FIELD_MEMBER, with.group);
	add_set(&text, FIELD_EVENT, with.file);
	for (int dim = 0; dim < NR_STORED_DIMENSIONS; dim++)
		key__add(&text, dimensions[dim].field, key->values[dim]);
	if (dictionary__add_buf(adder->tally.dictionary, ENTRY_TEXT, &text, &id, err))
		return NULL;
	block = summary__block(summary, id, 1 + with.group->count);
	if (!block)
		error__oom(err);
	return block;
}

static int count_samples(struct adder *adder, struct summary *summary,
			 const struct profile_key *key, uint64_t samples, struct error *err)
{
	autobuf struct buf events = { 0 };

	if (!samples)
		return 0;
	add_set(&events, FIELD_EVENT, profile__counted_with(adder->profile, key).file);
	return summary__count(summary, adder->tally.dictionary, &events, samples, err);
}

static int add_stacks(struct adder *adder, uint64_t minute, struct summary *summary,
		      struct loose_stacks *loose, struct error *err)
{
	const struct profile *profile = adder->profile;
	const struct profile_key *key = NULL;
	struct summary_block *block = NULL;
	size_t members[MAX_SUMS_WIDTH] = { 0 };
	uint64_t values[MAX_SUMS_WIDTH], samples = 0;

	for (; adder->next < profile->nr_stacks; adder->next++) {
		size_t index = adder->order[adder->next];
		const struct profile_stack *stack = &profile->stacks[index];

		if (stack->key->slot > minute)
			break;
		if (key != stack->key && count_samples(adder, summary, key, TAKE(samples, 0), err))
			return -err->code;
		if (TAKE(key, stack->key) != stack->key)
			block = find_block(adder, summary, key, members, err);
		if (!block)
			return -err->code;
		samples += values[0] = stack->samples;
		for (size_t column = 1; column < block->tables->width; column++)
			values[column] = profile->members[members[column - 1]].weights[index];
		if (stack_tally__add(&adder->tally, block, loose, stack->frames, stack->depth,
				     values, err))
			return -err->code;
	}
	return count_samples(adder, summary, key, samples, err);
}

static int add_each(struct adder *adder, struct summary *summary, enum key_field field,
		    const struct strings *texts, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < texts->count; i++)
		ret = summary__count_field(summary, adder->tally.dictionary, field, texts->items[i],
					   1, err);
	return ret;
}

static int add_counts(struct adder *adder, struct summary *summary, const struct profile_slot *slot,
		      struct error *err)
{
	const struct profile *profile = adder->profile;
	autobuf struct buf members = { 0 };
	char number[16];
	int ret;

	for (const struct profile_member *member = profile->members;
	     member < profile->members + profile->nr_members; member++) {
		if (member->derived)
			continue;
		key__add(&members, FIELD_MEMBER, member->name);
		key__add(&members, FIELD_UNIT, member->unit);
		snprintf(number, sizeof(number), "%u", member->cores);
		key__add(&members, FIELD_CORES, number);
		snprintf(number, sizeof(number), "%u", member->levels);
		key__add(&members, FIELD_LEVELS, number);
	}
	ret = profile->nr_members ?
		      summary__count(summary, adder->tally.dictionary, &members, 1, err) :
		      0;
	for (size_t i = 0; !ret && i < NR_QUALITY_COUNTS; i++)
		ret = summary__count_field(summary, adder->tally.dictionary, FIELD_QUALITY,
					   quality_names[i], slot->quality.counts[i], err);
	ret = ret ?: add_each(adder, summary, FIELD_HOST, &profile->hosts, err);
	ret = ret ?: add_each(adder, summary, FIELD_FALLBACK, &profile->fallbacks, err);
	for (size_t i = 0; !ret && i < profile->kills.count; i++)
		if (kill__read(profile->kills.items[i]).time - slot->start < profile->step)
			ret = summary__count_field(summary, adder->tally.dictionary, FIELD_KILL,
						   profile->kills.items[i], 1, err);
	ret = ret ?: add_each(adder, summary, FIELD_METRIC, &profile->metric_notes, err);
	return ret ?: add_each(adder, summary, FIELD_NOTICE, adder->notices, err);
}

static int add_minute(struct adder *adder, const struct profile_slot *slot, struct error *err)
{
	struct range minute = { slot->start, slot->start + resolution__length(RESOLUTION_MINUTE) };
	const struct profile *profile = adder->profile;
	bool is_last = slot + 1 == profile->slots + profile->nr_slots;
	autosummary struct summary summary = EMPTY_SUMMARY;
	autoloose struct loose_stacks loose = { 0 };
	autoparts struct history_parts open = { 0 };
	int ret = add_counts(adder, &summary, slot, err) ?:
			  history__parts_from(adder->history, RESOLUTION_MINUTE, 0, 1, &open, err);

	/* A part has the mark of the file that begins it. */
	if (!ret && (!open.count || open.items->first || open.items->start != slot->start))
		ret = summary__count_field(&summary, adder->tally.dictionary, FIELD_MARK, "",
					   adder->mark, err);
	for (size_t i = 0; !ret && i < profile->nr_covered; i++)
		if (spans__cover(&summary.spans, &summary.nr_spans,
				 range__overlap(profile->covered[i], minute)))
			ret = error__oom(err);
	/* A stack whose slot had no quality of its own goes with the next, or with the last. */
	ret = ret ?: add_stacks(adder, is_last ? UINT64_MAX : slot->start, &summary, &loose, err);
	return ret ?: history__add(adder->history, slot->start, &summary, &loose, err);
}

int history__add_profile(struct history *history, const struct profile *profile,
			 const struct chosen_file *file, const struct strings *notices,
			 struct error *err)
{
	struct adder adder = { history, profile, notices, file->mark,
			       .tally.dictionary = &history->dictionary };
	int ret = prepare(&adder, err);

	/* Copies of a history part ways at a restart, so no part holds both sides of one. */
	if (!ret && file->restarted)
		ret = history__close_minutes(history, 0, err);
	for (size_t i = 0; !ret && i < profile->nr_slots; i++)
		ret = add_minute(&adder, &profile->slots[i], err) ?:
			      history__close_minutes(history, profile->slots[i].start, err);
	/* What the victim held is then the level of a part, and outlasts the file. */
	if (!ret && profile->kills.count)
		ret = history__close_minutes(history, 0, err);
	stack_tally__release(&adder.tally);
	free(adder.order);
	return ret;
}
