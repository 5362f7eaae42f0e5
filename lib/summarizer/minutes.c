// SPDX-License-Identifier: GPL-2.0-only
#include "summarizer/minutes.h"

#include "history/growth.h"
#include "history/key.h"
#include "history/tally.h"

struct adder {
	struct history *history;
	const struct profile *profile;
	const struct strings *notices;
	struct stack_tally tally;
	size_t *order; /* the stacks, by slot and key */
	size_t next;
	bool *carries; /* [leader][member]: whether the one's samples have weights of the other */
};

static int by_key(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct profile_key *a = profile->stacks[*(const size_t *)left].key;
	const struct profile_key *b = profile->stacks[*(const size_t *)right].key;

	return a->slot != b->slot ? (a->slot > b->slot) - (a->slot < b->slot) : (a > b) - (a < b);
}

static size_t leader_of(const struct profile *profile, const struct profile_key *key)
{
	size_t leader = 0;

	while (leader + 1 < profile->nr_members && profile->members[leader].name != key->group)
		leader++;
	return leader;
}

static int prepare(struct adder *adder, struct error *err)
{
	const struct profile *profile = adder->profile;
	size_t members = profile->nr_members;

	adder->order = calloc(profile->nr_stacks + 1, sizeof(*adder->order));
	adder->carries = calloc(members * members + 1, sizeof(*adder->carries));
	if (!adder->order || !adder->carries)
		return error__oom(err);
	for (size_t m = 0; m < members; m++)
		adder->carries[profile->members[m].leader * members + m] =
			profile->members[m].samples;
	for (size_t i = 0; i < profile->nr_stacks; i++) {
		bool *carries =
			adder->carries + leader_of(profile, profile->stacks[i].key) * members;

		for (size_t m = 0; m < members; m++)
			carries[m] |= !!profile->members[m].weights[i];
		adder->order[i] = i;
	}
	qsort_r(adder->order, profile->nr_stacks, sizeof(*adder->order), by_key, (void *)profile);

	for (const struct location *frame = profile->frames;
	     frame < profile->frames + profile->nr_frames; frame++) {
		struct stored_function function = { frame->kind, frame->function, frame->binary };

		if (stack_tally__learn(&adder->tally, &function, err))
			return -err->code;
	}
	return 0;
}

static int add_text(struct adder *adder, const struct buf *text, uint32_t *id, struct error *err)
{
	return text->failed ? error__oom(err) :
			      dictionary__add(&adder->history->dictionary, ENTRY_TEXT, text->data,
					      text->size, id, err);
}

/* members gets the profile's member for each weight of a row. */
static struct summary_block *find_block(struct adder *adder, struct summary *summary,
					const struct profile_key *key, size_t *members,
					struct error *err)
{
	const struct profile *profile = adder->profile;
	size_t leader = leader_of(profile, key), count = 0;
	autobuf struct buf text = { 0 };
	struct summary_block *block;
	uint32_t id = 0;

	members[count++] = leader;
	for (size_t m = 0; m < profile->nr_members; m++) {
		if (m == leader || !adder->carries[leader * profile->nr_members + m])
			continue;
		if (count + 1 == MAX_SUMS_WIDTH) {
			error__set(err, E2BIG, "a group of over %zu members cannot be summarized",
				   count);
			return NULL;
		}
		members[count++] = m;
	}
	for (size_t i = 0; i < count; i++)
		key__add(&text, FIELD_MEMBER, profile->members[members[i]].name);
	key__add(&text, FIELD_HOST, key->host);
	key__add(&text, FIELD_PMU, key->pmu);
	key__add(&text, FIELD_COMM, key->comm);
	key__add(&text, FIELD_CGROUP, key->cgroup);
	key__add(&text, FIELD_LABELS, key->labels);
	if (add_text(adder, &text, &id, err))
		return NULL;
	block = summary__block(summary, id, 1 + count);
	if (!block)
		error__oom(err);
	return block;
}

static int add_stacks(struct adder *adder, uint64_t minute, struct summary *summary,
		      struct loose_stacks *loose, struct error *err)
{
	const struct profile *profile = adder->profile;
	const struct profile_key *key = NULL;
	struct summary_block *block = NULL;
	size_t members[MAX_SUMS_WIDTH] = { 0 };
	uint64_t values[MAX_SUMS_WIDTH];

	for (; adder->next < profile->nr_stacks; adder->next++) {
		size_t index = adder->order[adder->next];
		const struct profile_stack *stack = &profile->stacks[index];

		if (stack->key->slot > minute)
			break;
		if (TAKE(key, stack->key) != stack->key)
			block = find_block(adder, summary, key, members, err);
		if (!block)
			return -err->code;
		values[0] = stack->samples;
		for (size_t column = 1; column < block->tables->width; column++)
			values[column] = profile->members[members[column - 1]].weights[index];
		if (stack_tally__add(&adder->tally, block, loose, stack->frames, stack->depth,
				     values, err))
			return -err->code;
	}
	return 0;
}

static int add_count(struct adder *adder, struct summary *summary, const struct buf *name,
		     uint64_t count, struct error *err)
{
	uint32_t id = 0;

	if (add_text(adder, name, &id, err))
		return -err->code;
	return sums__add(&summary->counts, id, &count) ? error__oom(err) : 0;
}

static int add_field(struct adder *adder, struct summary *summary, enum key_field field,
		     const char *text, uint64_t count, struct error *err)
{
	autobuf struct buf name = { 0 };

	key__add(&name, field, text);
	return count ? add_count(adder, summary, &name, count, err) : 0;
}

static int add_each(struct adder *adder, struct summary *summary, enum key_field field,
		    const struct strings *texts, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < texts->count; i++)
		ret = add_field(adder, summary, field, texts->items[i], 1, err);
	return ret;
}

static int add_counts(struct adder *adder, struct summary *summary, const struct quality *quality,
		      struct error *err)
{
	const struct profile *profile = adder->profile;
	autobuf struct buf members = { 0 };
	char cores[16];
	int ret;

	for (size_t m = 0; m < profile->nr_members; m++) {
		snprintf(cores, sizeof(cores), "%u", profile->members[m].cores);
		key__add(&members, FIELD_MEMBER, profile->members[m].name);
		key__add(&members, FIELD_UNIT, profile->members[m].unit);
		key__add(&members, FIELD_CORES, cores);
	}
	ret = profile->nr_members ? add_count(adder, summary, &members, 1, err) : 0;
	for (size_t i = 0; !ret && i < NR_QUALITY_COUNTS; i++)
		ret = add_field(adder, summary, FIELD_QUALITY, quality_names[i], quality->counts[i],
				err);
	ret = ret ?: add_each(adder, summary, FIELD_HOST, &profile->hosts, err);
	ret = ret ?: add_each(adder, summary, FIELD_FALLBACK, &profile->fallbacks, err);
	return ret ?: add_each(adder, summary, FIELD_NOTICE, adder->notices, err);
}

static int add_minute(struct adder *adder, const struct profile_slot *slot, struct error *err)
{
	struct range minute = { slot->start, slot->start + grain__length(GRAIN_MINUTE) };
	const struct profile *profile = adder->profile;
	autosummary struct summary summary = EMPTY_SUMMARY;
	autoloose struct loose_stacks loose = { 0 };
	int ret = add_counts(adder, &summary, &slot->quality, err);

	for (size_t i = 0; !ret && i < profile->nr_covered; i++)
		if (summary__cover(&summary, range__overlap(profile->covered[i], minute)))
			ret = error__oom(err);
	/* A stack whose slot had no quality of its own goes with the next, or with the last. */
	ret = ret   ?:
		      add_stacks(adder,
				 slot + 1 == profile->slots + profile->nr_slots ? UINT64_MAX :
										  slot->start,
				 &summary, &loose, err);
	return ret   ?:
		       history__add(adder->history, GRAIN_MINUTE, slot->start, &summary, &loose,
				    err);
}

int history__add_profile(struct history *history, const struct profile *profile,
			 const struct strings *notices, struct error *err)
{
	struct adder adder = { history, profile, notices,
			       .tally.dictionary = &history->dictionary };
	int ret = prepare(&adder, err);

	for (size_t i = 0; !ret && i < profile->nr_slots; i++)
		ret = add_minute(&adder, &profile->slots[i], err) ?:
			      history__settle(history, profile->slots[i].start, err);
	stack_tally__release(&adder.tally);
	free(adder.order);
	free(adder.carries);
	return ret;
}
