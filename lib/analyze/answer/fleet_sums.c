// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/fleet_sums.h"

#include "analyze/answer/gather.h"
#include "analyze/fleet/entries.h"
#include "analyze/history/dictionary.h"
#include "base/compare.h"

struct fleet_text {
	const char *data; /* ends in a NUL */
	size_t size;
	/* Of a layout: */
	enum sums_kind kind;
	size_t group; /* in the reader, from 1; 0 until it is needed */
};

struct fleet_stack {
	size_t start, depth; /* in the adder's frames */
};

/* Each id in the sums becomes its number among the wanted entries of its table. */
struct fleet_adder {
	struct part_reader reader; /* first, so that its callbacks find the adder */
	const struct fleet_question *question;
	struct fleet_sums *sums;
	struct wanted_entries wanted[FLEET_SUMS];
	struct interner kept;
	struct fleet_text *texts;
	struct fleet_stack *stacks;
	struct buf frames, scratch; /* the first has the uint32_t numbers of functions */
};

static void fleet_adder__release(struct fleet_adder *adder)
{
	for (size_t i = 0; i < ARRAY_SIZE(adder->wanted); i++)
		wanted_entries__release(&adder->wanted[i]);
	interner__release(&adder->kept);
	part_reader__release(&adder->reader);
	free(adder->texts);
	free(adder->stacks);
	buf__release(&adder->frames);
	buf__release(&adder->scratch);
}

#define FOR_EACH_SUM(sum, adder)                                        \
	for (struct fleet_sum *sum = fleet_sums__at((adder)->sums, 0);  \
	     sum < fleet_sums__at((adder)->sums, (adder)->sums->count); \
	     sum = (struct fleet_sum *)((char *)sum + (adder)->sums->stride))

static int refuse_sums(struct part_reader *reader, struct error *err)
{
	const struct fleet_adder *adder = (struct fleet_adder *)reader;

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
	const char *binary;
	size_t size;

	function.name = fleet_row__text(row, NULL);
	binary = fleet_row__text(row, &size);
	stored_function__set_binary(&function, binary, size);
	return part_reader__learn(&adder->reader, number, function) ? error__oom(err) : 0;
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
		return want(adder, FLEET_FUNCTIONS, &sum->item);
	default:
		return true;
	}
}

/* Id 0 has number 0 and is not fetched. As a text it is empty, and as a function all the others. */
static int fetch_entries(struct fleet_adder *adder, struct error *err)
{
	struct wanted_entries *wanted = adder->wanted;
	bool fits = want(adder, FLEET_TEXTS, &(uint64_t){ 0 }) &&
		    want(adder, FLEET_FUNCTIONS, &(uint64_t){ 0 });
	size_t first;

	FOR_EACH_SUM(sum, adder) {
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
	if (part_reader__expect_functions(&adder->reader, wanted[FLEET_FUNCTIONS].count - 1))
		return error__oom(err);
	return fleet__fetch_entries(adder->question, FLEET_FUNCTIONS, &wanted[FLEET_FUNCTIONS], 1,
				    read_function, adder, err);
}

static int by_key(const struct fleet_sum *a, const struct fleet_sum *b)
{
	return COMPARE(a->slot, b->slot) ?: memcmp(a->keys, b->keys, sizeof(a->keys));
}

/*
 * Counts come first, the commonest first, so that members are in the order that most hosts have.
 * The rows of keys come last, by slot and key.
 */
static int by_kind(const void *left, const void *right, void *context)
{
	const struct fleet_adder *adder = context;
	const struct fleet_sum *a = left, *b = right;
	enum sums_kind one = MIN(adder->texts[a->layout].kind, SUMS_TOTAL);
	enum sums_kind other = MIN(adder->texts[b->layout].kind, SUMS_TOTAL);

	one = one == SUMS_ENDS ? SUMS_STARTS : one;
	other = other == SUMS_ENDS ? SUMS_STARTS : other;
	if (one != other || one == SUMS_STARTS)
		return COMPARE(one, other) ?: COMPARE(a->item, b->item);
	if (one == SUMS_COUNTS)
		return COMPARE(b->values[0], a->values[0]) ?:
			       strcmp(adder->texts[a->item].data, adder->texts[b->item].data);
	return by_key(a, b);
}

static int add_count(struct fleet_adder *adder, const struct fleet_sum *sum)
{
	const struct fleet_text *name = &adder->texts[sum->item];
	struct profile *profile = adder->reader.gathering->profile;
	int what = *name->data == FIELD_FOLDED ?
			   QUALITY_FOLDED :
			   gathering__take_name(adder->reader.gathering, name->data, name->size);

	adder->reader.gathering->has_other |= *name->data == FIELD_OTHER;
	if (*name->data == FIELD_PARTS) {
		profile->nr_summaries += sum->values[0];
		profile->resolution =
			MAX(profile->resolution, strtoul(name->data + 1, NULL, 10) * SEC);
	}
	if (what < 0)
		return -ENOMEM;
	if (what >= FIRST_SET_COUNT)
		profile->sets[what - FIRST_SET_COUNT].samples += sum->values[0];
	return what < NR_QUALITY_COUNTS ? profile__count(profile, sum->slot, what, sum->values[0]) :
					  0;
}

/* Time counts as recorded while any host was recording. */
static int add_heads(struct fleet_adder *adder)
{
	uint64_t recording = 0, since = 0;
	int ret = 0;

	FOR_EACH_SUM(sum, adder) {
		enum sums_kind kind = adder->texts[sum->layout].kind;

		if (kind == SUMS_COUNTS)
			ret = ret ?: add_count(adder, sum);
		if (kind != SUMS_STARTS && kind != SUMS_ENDS)
			continue;
		if (recording)
			ret = ret   ?:
				      profile__cover(adder->reader.gathering->profile,
						     (struct range){ since, sum->item });
		recording += kind == SUMS_STARTS ? sum->values[0] : -sum->values[0];
		since = sum->item;
	}
	return ret;
}

static int copy_stack(struct part_reader *reader, uint32_t id, struct buf *out, struct error *err)
{
	const struct fleet_adder *adder = (struct fleet_adder *)reader;

	buf__add(out, (uint32_t *)adder->frames.data + adder->stacks[id].start,
		 adder->stacks[id].depth * sizeof(uint32_t));
	return out->failed ? error__oom(err) : 0;
}

/* A fleet may have a million keys, so one group for each layout serves them in turn. */
static int add_sum(struct fleet_adder *adder, struct fleet_sum *sum, struct error *err)
{
	struct fleet_text *layout = &adder->texts[sum->layout];
	enum sums_kind kind = layout->kind;
	enum summary_table table = MAX(kind, SUMS_OWN) - SUMS_OWN;
	uint32_t id = kind == SUMS_TOTAL ? 0 : sum->item;
	struct key_group *group;

	if (!kind || !(gathering__tables(adder->reader.gathering) & 1 << table))
		return refuse_sums(&adder->reader, err);
	if (kind < SUMS_TOTAL || (kind == SUMS_CALLERS && !id))
		return 0;
	if (!layout->group)
		layout->group = part_reader__find_group(&adder->reader, layout->data, layout->size);
	if (!layout->group)
		return error__oom(err);
	group = &adder->reader.groups[layout->group - 1];
	for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++)
		group->key.values[i] = adder->texts[sum->keys[i]].data + 1;
	if (group->tables->width > 1 + adder->question->width)
		return refuse_sums(&adder->reader, err);
	return part_reader__add(
		&adder->reader, group, table,
		&(struct sums){ group->tables->width, 1, &id, .values = sum->values }, err);
}

int gathering__add_fleet(struct gathering *gathering, const struct fleet_question *question,
			 struct fleet_sums *sums, struct error *err)
{
	__attribute__((cleanup(fleet_adder__release))) struct fleet_adder adder = {
		.reader = { gathering, .read_stack = copy_stack, .refuse = refuse_sums },
		.question = question,
		.sums = sums,
	};
	const struct fleet_sum *last;

	if (!sums->count)
		return 0;
	if (fetch_entries(&adder, err))
		return -err->code;
	qsort_r(sums->data.data, sums->count, sums->stride, by_kind, &adder);
	if (!gathering->finds_repeats && add_heads(&adder))
		return error__oom(err);
	last = fleet_sums__at(sums, 0);
	FOR_EACH_SUM(sum, &adder) {
		if ((by_key(sum, last) && part_reader__flush(&adder.reader, last->slot, err)) ||
		    add_sum(&adder, sum, err))
			return -err->code;
		last = sum;
	}
	return part_reader__flush(&adder.reader, last->slot, err);
}
