// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/fleet_sums.h"

#include "analyze/fleet/entries.h"
#include "analyze/history/path.h"

/* In place of an item's number, for the functions that were not told apart. */
#define ALL_OTHERS UINT64_MAX

struct fleet_text {
	const char *data; /* ends in a NUL */
	size_t size;
	/* Of a layout: */
	enum sums_kind kind;
	const struct row_layout *row; /* once it is needed */
};

struct fleet_stack {
	size_t start, depth; /* in the adder's frames */
};

/* Each id in the sums becomes its number among the wanted entries of its table. */
struct fleet_adder {
	struct gathering *gathering;
	const struct fleet_question *question;
	struct fleet_sums *sums;
	struct wanted_entries wanted[FLEET_SUMS];
	struct interner kept, layouts;
	struct fleet_text *texts;
	uint32_t *functions; /* as part_reader__frame() gives them */
	struct fleet_stack *stacks;
	struct buf frames, scratch; /* the first has the uint32_t numbers of functions */

	/* What the leaves have beyond their stacks: rows of sums, by key and leaf. */
	struct interner leaves;
	struct buf rests;
};

static void fleet_adder__release(struct fleet_adder *adder)
{
	for (size_t i = 0; i < ARRAY_SIZE(adder->wanted); i++)
		wanted_entries__release(&adder->wanted[i]);
	interner__release(&adder->kept);
	interner__release(&adder->layouts);
	interner__release(&adder->leaves);
	free(adder->texts);
	free(adder->functions);
	free(adder->stacks);
	buf__release(&adder->frames);
	buf__release(&adder->scratch);
	buf__release(&adder->rests);
}

#define FOR_EACH_SUM(sum, adder)                                        \
	for (struct fleet_sum *sum = fleet_sums__at((adder)->sums, 0);  \
	     sum < fleet_sums__at((adder)->sums, (adder)->sums->count); \
	     sum = (struct fleet_sum *)((char *)sum + (adder)->sums->stride))

static int senseless(const struct fleet_adder *adder, struct error *err)
{
	error__set(err, ECOMM, "the sums from %s do not fit together",
		   AUTHORITY(&adder->question->link->url));
	return error__cure(err, "A new kind of group may just have arrived: ask again.");
}

static bool want(struct fleet_adder *adder, enum fleet_table table, uint64_t *id)
{
	int number = wanted_entries__add(&adder->wanted[table], *id);

	*id = number;
	return number >= 0;
}

static int read_text(void *context, size_t number, struct fleet_row *row, struct error *err)
{
	struct fleet_adder *adder = context;
	struct fleet_text *text = &adder->texts[number];
	const char *data = fleet_row__text(row, &text->size);

	row->bad |= text->size < 2 || data[text->size - 1];
	text->data = interner__add(&adder->kept, data, text->size + 1, NULL);
	for (int kind = 1; *data == FIELD_KIND && kind < SUMS_KIND_END; kind++)
		if (!strcmp(data + 1, sums_kind_names[kind]))
			text->kind = kind;
	return text->data ? 0 : error__oom(err);
}

static int fetch_texts(struct fleet_adder *adder, size_t first, struct error *err)
{
	size_t count = adder->wanted[FLEET_TEXTS].count;
	struct fleet_text *texts = reallocarray(adder->texts, count, sizeof(*texts));

	if (!texts)
		return error__oom(err);
	adder->texts = texts;
	for (size_t i = first; i < count; i++)
		texts[i] = (struct fleet_text){ .data = "\0" };
	return fleet__fetch_entries(adder->question, FLEET_TEXTS, &adder->wanted[FLEET_TEXTS],
				    first ?: 1, read_text, adder, err);
}

static int read_stack(void *context, size_t number, struct fleet_row *row, struct error *err)
{
	struct fleet_adder *adder = context;
	size_t depth = fleet_row__numbers(row, &adder->scratch);
	uint64_t *ids = (uint64_t *)adder->scratch.data;

	row->bad |= !depth && !adder->scratch.failed;
	adder->stacks[number] =
		(struct fleet_stack){ adder->frames.size / sizeof(uint32_t), depth };
	for (size_t i = 0; i < depth; i++) {
		adder->frames.failed |= !want(adder, FLEET_FUNCTIONS, &ids[i]);
		buf__add_u32(&adder->frames, ids[i]);
	}
	return adder->frames.failed || adder->scratch.failed ? error__oom(err) : 0;
}

static int read_function(void *context, size_t number, struct fleet_row *row, struct error *err)
{
	struct fleet_adder *adder = context;
	struct stored_function function = { .kind = fleet_row__number(row) };

	function.name = fleet_row__text(row, NULL);
	function.binary = fleet_row__text(row, NULL);
	adder->functions[number] = gathering__frame(adder->gathering, &function);
	return adder->functions[number] == FRAME_UNKNOWN ? error__oom(err) : 0;
}

static bool want_item(struct fleet_adder *adder, struct fleet_sum *sum)
{
	switch (adder->texts[sum->layout].kind) {
	case SUMS_COUNTS:
		return want(adder, FLEET_TEXTS, &sum->item);
	case SUMS_STACKS:
		return want(adder, FLEET_STACKS, &sum->item);
	case SUMS_OWN:
	case SUMS_CALLERS:
		if (sum->item)
			return want(adder, FLEET_FUNCTIONS, &sum->item);
		sum->item = ALL_OTHERS;
		return true;
	default:
		return true;
	}
}

/* Text 0 is that of id 0, which is empty. */
static int fetch_entries(struct fleet_adder *adder, struct error *err)
{
	struct wanted_entries *wanted = adder->wanted;
	bool fits = want(adder, FLEET_TEXTS, &(uint64_t){ 0 });
	size_t first;

	FOR_EACH_SUM(sum, adder)
	{
		fits &= want(adder, FLEET_TEXTS, &sum->layout);
		for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++)
			fits = fits && (!sum->keys[i] || want(adder, FLEET_TEXTS, &sum->keys[i]));
	}
	if (!fits || fetch_texts(adder, 0, err))
		return fits ? -err->code : error__oom(err);
	first = wanted[FLEET_TEXTS].count;
	FOR_EACH_SUM(sum, adder)
	fits &= want_item(adder, sum);
	adder->stacks = calloc(wanted[FLEET_STACKS].count + 1, sizeof(*adder->stacks));
	if (!fits || !adder->stacks)
		return error__oom(err);
	if (fetch_texts(adder, first, err) ||
	    fleet__fetch_entries(adder->question, FLEET_STACKS, &wanted[FLEET_STACKS], 0,
				 read_stack, adder, err))
		return -err->code;
	adder->functions = calloc(wanted[FLEET_FUNCTIONS].count + 1, sizeof(*adder->functions));
	if (!adder->functions)
		return error__oom(err);
	return fleet__fetch_entries(adder->question, FLEET_FUNCTIONS, &wanted[FLEET_FUNCTIONS], 0,
				    read_function, adder, err);
}

static int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Counts come first, the commonest first, so that members are in the order that most hosts have. */
static int by_kind(const void *left, const void *right, void *context)
{
	const struct fleet_adder *adder = context;
	const struct fleet_sum *a = left, *b = right;
	enum sums_kind one = adder->texts[a->layout].kind, other = adder->texts[b->layout].kind;

	one = one == SUMS_ENDS ? SUMS_STARTS : one;
	other = other == SUMS_ENDS ? SUMS_STARTS : other;
	if (one != other || one == SUMS_STARTS)
		return order(one, other) ?: order(a->item, b->item);
	if (one == SUMS_COUNTS)
		return order(b->values[0], a->values[0]) ?:
			       strcmp(adder->texts[a->item].data, adder->texts[b->item].data);
	return order(a->slot, b->slot);
}

static int add_count(struct fleet_adder *adder, const struct fleet_sum *sum)
{
	const struct fleet_text *name = &adder->texts[sum->item];
	struct profile *profile = adder->gathering->profile;
	int what = *name->data == FIELD_FOLDED ?
			   QUALITY_FOLDED :
			   gathering__take_name(adder->gathering, name->data, name->size);

	adder->gathering->has_other |= *name->data == FIELD_OTHER;
	if (*name->data == FIELD_PARTS) {
		profile->nr_summaries += sum->values[0];
		profile->resolution =
			MAX(profile->resolution, strtoul(name->data + 1, NULL, 10) * SEC);
	}
	if (what < 0)
		return -ENOMEM;
	if (what >= FIRST_SET_COUNT)
		profile->sets.items[what - FIRST_SET_COUNT].samples += sum->values[0];
	return what < NR_QUALITY_COUNTS ? profile__count(profile, sum->slot, what, sum->values[0]) :
					  0;
}

/* Time counts as recorded while any host was recording. */
static int add_heads(struct fleet_adder *adder)
{
	uint64_t recording = 0, since = 0;
	int ret = 0;

	FOR_EACH_SUM(sum, adder)
	{
		enum sums_kind kind = adder->texts[sum->layout].kind;

		if (kind == SUMS_COUNTS)
			ret = ret ?: add_count(adder, sum);
		if (kind != SUMS_STARTS && kind != SUMS_ENDS)
			continue;
		if (recording)
			ret = ret   ?:
				      profile__cover(adder->gathering->profile,
						     (struct range){ since, sum->item });
		recording += kind == SUMS_STARTS ? sum->values[0] : -sum->values[0];
		since = sum->item;
	}
	return ret;
}

static const struct profile_key *key_of(const struct fleet_adder *adder,
					const struct fleet_sum *sum)
{
	const struct fleet_text *layout = &adder->texts[sum->layout];
	struct profile_key key = { .group = layout->row->group,
				   .events = layout->row->events,
				   .slot = sum->slot,
				   .caller_only = layout->kind == SUMS_CALLERS };

	for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++)
		key.values[i] = adder->texts[sum->keys[i]].data + 1;
	return profile__key(adder->gathering->profile, &key);
}

/* The sum's values, times a sign. */
static int add_row(struct fleet_adder *adder, const struct fleet_sum *sum, const uint32_t *frames,
		   size_t depth, uint64_t sign)
{
	const struct row_layout *layout = adder->texts[sum->layout].row;
	struct profile *profile = adder->gathering->profile;
	int ret = profile__passes(profile, &adder->gathering->query->filter, frames, depth);
	const struct profile_key *key;
	int stack;

	if (ret <= 0)
		return ret;
	key = key_of(adder, sum);
	depth = adder->gathering->flags & PROFILE_LEAF_ONLY ? 1 : depth;
	stack = key ? profile__stack(profile, key, frames, depth) : -ENOMEM;
	if (stack < 0)
		return stack;
	profile__add_samples(profile, stack, sign * sum->values[0]);
	for (size_t i = 0; i < layout->nr_members; i++)
		profile__add_weight(profile, stack, layout->members[i], sign * sum->values[1 + i],
				    sign * sum->values[0]);
	return 0;
}

static int add_function(struct fleet_adder *adder, const struct fleet_sum *sum, enum sums_kind kind)
{
	static const struct location other = { .binary = OTHER_NAME, .function = OTHER_NAME };
	static const struct location any = { .binary = UNKNOWN_NAME, .function = UNKNOWN_NAME };
	uint32_t code, frame;
	int found;

	if (kind == SUMS_TOTAL || sum->item == ALL_OTHERS) {
		if (kind == SUMS_CALLERS)
			return 0;
		frame = found = profile__frame(adder->gathering->profile,
					       kind == SUMS_TOTAL ? &any : &other);
		return found < 0 ? found : add_row(adder, sum, &frame, 1, 1);
	}
	code = adder->functions[sum->item];
	frame = (code & ~FRAME_IS_EXCESS) - FIRST_FRAME;
	return code == FRAME_UNUSED ?
		       0 :
		       add_row(adder, sum, &frame, 1, code & FRAME_IS_EXCESS ? UINT64_MAX : 1);
}

/* Own sums come before stacks, so each leaf's own row is where its rest is kept. */
static struct fleet_sum *rest_of(struct fleet_adder *adder, struct fleet_sum *sum, uint64_t leaf)
{
	struct fleet_sum name = *sum;
	size_t number;

	name.layout = (uintptr_t)adder->texts[sum->layout].row;
	name.item = leaf;
	if (!interner__add(&adder->leaves, &name, sizeof(name), &number))
		return NULL;
	if (number == adder->rests.size / sizeof(void *))
		buf__add(&adder->rests, &sum, sizeof(void *));
	return adder->rests.failed ? NULL : ((struct fleet_sum **)adder->rests.data)[number];
}

/* Turns numbers of functions into the profile's frames, in scratch. */
static int add_stack(struct fleet_adder *adder, const struct fleet_sum *sum,
		     const uint32_t *functions, size_t depth, int last_frame, struct error *err)
{
	adder->scratch.size = 0;
	for (size_t i = 0; i < depth; i++) {
		uint32_t code = adder->functions[functions[i]];

		if (code == FRAME_UNUSED)
			return senseless(adder, err);
		buf__add_u32(&adder->scratch, code - FIRST_FRAME);
	}
	if (last_frame >= 0)
		buf__add_u32(&adder->scratch, last_frame);
	return adder->scratch.failed || add_row(adder, sum, (uint32_t *)adder->scratch.data,
						adder->scratch.size / sizeof(uint32_t), 1) ?
		       error__oom(err) :
		       0;
}

static int take_stack(struct fleet_adder *adder, struct fleet_sum *sum, struct error *err)
{
	const struct fleet_stack *stack = &adder->stacks[sum->item];
	const uint32_t *functions = (const uint32_t *)adder->frames.data + stack->start;
	struct fleet_sum *rest = rest_of(adder, sum, *functions);

	if (!rest)
		return error__oom(err);
	if (rest == sum || rest->values[0] < sum->values[0])
		return senseless(adder, err);
	for (size_t i = 0; i <= adder->question->width; i++)
		rest->values[i] -= sum->values[i];
	return add_stack(adder, sum, functions, stack->depth, -1, err);
}

static int add_rests(struct fleet_adder *adder, struct error *err)
{
	static const struct location folded = { .binary = FOLDED_NAME, .function = FOLDED_NAME };
	struct fleet_sum *const *rests = (struct fleet_sum *const *)adder->rests.data;
	int ret = 0;

	for (size_t row = 0; !ret && row < adder->rests.size / sizeof(void *); row++) {
		uint64_t any = 0;
		int frame;

		for (size_t i = 0; i <= adder->question->width; i++)
			any |= rests[row]->values[i];
		if (!any)
			continue;
		frame = profile__frame(adder->gathering->profile, &folded);
		ret = frame < 0 ? error__oom(err) :
				  add_stack(adder, rests[row], &(uint32_t){ rests[row]->item }, 1,
					    frame, err);
	}
	return ret;
}

static int add_sum(struct fleet_adder *adder, struct fleet_sum *sum, struct error *err)
{
	struct fleet_text *layout = &adder->texts[sum->layout];

	if (!layout->kind)
		return senseless(adder, err);
	if (layout->kind < SUMS_TOTAL)
		return 0;
	layout->row = layout->row ?:
				    gathering__layout(adder->gathering, layout->data, layout->size,
						      &adder->layouts);
	if (!layout->row)
		return error__oom(err);
	if (layout->row->nr_members > adder->question->width)
		return senseless(adder, err);
	if (!gathering__needs_stacks(adder->gathering))
		return layout->kind == SUMS_STACKS	      ? senseless(adder, err) :
		       add_function(adder, sum, layout->kind) ? error__oom(err) :
								0;
	if (layout->kind == SUMS_STACKS)
		return take_stack(adder, sum, err);
	if (layout->kind != SUMS_OWN || sum->item == ALL_OTHERS)
		return senseless(adder, err);
	return rest_of(adder, sum, sum->item) ? 0 : error__oom(err);
}

int gathering__add_fleet(struct gathering *gathering, const struct fleet_question *question,
			 struct fleet_sums *sums, struct error *err)
{
	__attribute__((cleanup(fleet_adder__release))) struct fleet_adder adder = { gathering,
										    question,
										    .sums = sums };

	if (!sums->count)
		return 0;
	if (fetch_entries(&adder, err))
		return -err->code;
	qsort_r(sums->data.data, sums->count, sums->stride, by_kind, &adder);
	if (add_heads(&adder))
		return error__oom(err);
	FOR_EACH_SUM(sum, &adder)
	if (add_sum(&adder, sum, err))
		return -err->code;
	return add_rests(&adder, err);
}
