// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sorted paths are a walk through their trie. Going up from its leaves, a node is kept if what has
 * not been kept below it reaches a threshold, which a bisection finds.
 */
#include "analyze/history/fold.h"

#include <ctype.h>
#include <math.h>

#include "analyze/history/dictionary.h"
#include "analyze/history/key.h"
#include "analyze/history/packing.h"
#include "base/compare.h"
#include "base/intern.h"
#include "base/labels.h"

#define BISECTIONS 12
#define MAX_ROUNDS 2048
/* The room for the keys that are not kept whole. Among pods, that is soon nearly all of them. */
#define FOLDED_KEYS (MAX_SUMMARY_KEYS / 8)
#define FOLDED_KEYS_OF_PODS (MAX_SUMMARY_KEYS / 2)

struct loose_stack {
	uint32_t key;
	uint32_t length;
	size_t steps, values; /* byte offsets */
	uint32_t id;	      /* of its path, if that is known */
	uint32_t shared;      /* steps that it has in common with the one before */
	double worth;
	/* Where it goes: so many steps of its own path; 0 leaves only the leaf. */
	uint32_t kept_length;
	uint32_t kept_with; /* the first stack that goes there */
};

/* A node of the trie that the walk is in. */
struct open_node {
	uint32_t depth;
	size_t first_waiting;
	double worth;
};

struct trie_walk {
	struct loose_stacks *loose;
	struct open_node *nodes;
	uint32_t *waiting; /* stacks that no node has kept yet */
	size_t nr_waiting, nr_kept;
	double threshold;
	bool for_good;
};

static const uint32_t *steps_of(const struct loose_stacks *loose, const struct loose_stack *stack)
{
	return (const uint32_t *)(loose->steps.data + stack->steps);
}

static const uint64_t *values_of(const struct loose_stacks *loose, const struct loose_stack *stack)
{
	return (const uint64_t *)(loose->values.data + stack->values);
}

/* Its steps are the last length of the list's. */
static int append(struct loose_stacks *loose, uint32_t key, uint32_t id, size_t length,
		  const uint64_t *values, size_t width)
{
	struct loose_stack *stack = ARRAY_APPEND(loose->items, loose->count);

	if (!stack)
		return -ENOMEM;
	*stack = (struct loose_stack){ .key = key,
				       .length = length,
				       .steps = loose->steps.size - length * sizeof(uint32_t),
				       .values = loose->values.size,
				       .id = id };
	buf__add(&loose->values, values, width * sizeof(*values));
	return loose->values.failed ? -ENOMEM : 0;
}

int loose_stacks__add(struct loose_stacks *loose, uint32_t key, const uint32_t *frames,
		      size_t depth, const uint64_t *values, size_t width)
{
	size_t length = MIN(depth + 1, MAX_PATH_LENGTH);
	uint32_t *steps = buf__reserve(&loose->steps, (depth + 1) * sizeof(*steps));

	if (!steps)
		return -ENOMEM;
	path__from_stack(frames, depth, steps);
	loose->steps.size += length * sizeof(*steps);
	return append(loose, key, 0, length, values, width);
}

void loose_stacks__release(struct loose_stacks *loose)
{
	free(TAKE_PTR(loose->items));
	loose->count = 0;
	buf__release(&loose->steps);
	buf__release(&loose->values);
}

static int loosen(struct summary *summary, struct dictionary *dictionary,
		  struct loose_stacks *loose, struct error *err)
{
	for (size_t i = 0; i < summary->nr_blocks; i++) {
		struct sums *stacks = &summary->blocks[i].tables[TABLE_STACKS];

		for (size_t row = 0, length; row < stacks->count; row++) {
			if (dictionary__path(dictionary, stacks->ids[row], &loose->steps, &length,
					     err))
				return -err->code;
			if (append(loose, summary->blocks[i].key, stacks->ids[row], length,
				   sums__at(stacks, row), stacks->width))
				return error__oom(err);
		}
		sums__clear(stacks);
	}
	return 0;
}

static uint32_t count_shared(const struct loose_stacks *loose, const struct loose_stack *a,
			     const struct loose_stack *b)
{
	const uint32_t *left = steps_of(loose, a), *right = steps_of(loose, b);
	uint32_t shared = 0;

	while (shared < MIN(a->length, b->length) && left[shared] == right[shared])
		shared++;
	return shared;
}

static int compare_paths(const void *left, const void *right, void *loose)
{
	const struct loose_stack *a = left, *b = right;
	uint32_t shared;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	shared = count_shared(loose, a, b);
	if (shared == MIN(a->length, b->length))
		return COMPARE(a->length, b->length);
	return steps_of(loose, a)[shared] < steps_of(loose, b)[shared] ? -1 : 1;
}

/* The totals of a key's group, which are under a hash of its members alone. NULL on errors. */
static uint64_t *find_group(struct sums *groups, struct dictionary *dictionary, uint32_t key,
			    struct error *err)
{
	uint32_t hash = 0;
	const char *data;
	uint64_t *group;
	size_t size;

	if (dictionary__get(dictionary, ENTRY_TEXT, key, &data, &size, err))
		return NULL;
	FOR_EACH_FIELD(field, data, size)
	if (*field == FIELD_MEMBER)
		hash = hash * 31 + packing__checksum(field, strlen(field));
	group = sums__row(groups, hash);
	if (!group)
		error__oom(err);
	return group;
}

static int total_groups(struct sums *groups, const struct summary *summary,
			struct dictionary *dictionary, struct error *err)
{
	for (size_t i = 0; i < summary->nr_blocks; i++) {
		uint64_t *group = find_group(groups, dictionary, summary->blocks[i].key, err);

		if (!group)
			return -err->code;
		sums__total(&summary->blocks[i].tables[TABLE_OWN], group);
	}
	return 0;
}

/* A rare event's rows, or a member's, are not to be crowded out by those of a common one. */
static double worth_in(const uint64_t *group, const uint64_t *values, size_t width)
{
	double worth = 0;

	for (size_t column = 0; column < width; column++)
		worth += (double)values[column] / (double)MAX(group[column], 1) / (double)width;
	return worth;
}

static int weigh(struct summary *summary, struct dictionary *dictionary, struct loose_stacks *loose,
		 struct error *err)
{
	struct loose_stack *stack = loose->items, *end = stack + loose->count;
	autosums struct sums groups = { .width = MAX_SUMS_WIDTH };
	int ret = total_groups(&groups, summary, dictionary, err);

	for (size_t i = 0; !ret && i < summary->nr_blocks; i++) {
		const uint64_t *group =
			find_group(&groups, dictionary, summary->blocks[i].key, err);

		if (!group)
			return -err->code;
		for (; stack < end && stack->key == summary->blocks[i].key; stack++)
			stack->worth += worth_in(group, values_of(loose, stack),
						 summary->blocks[i].tables->width);
	}
	return ret;
}

/* Gives the worth that passes up to the node's parent. */
static double close_node(struct trie_walk *walk, const struct open_node *node, size_t last)
{
	struct loose_stack *stacks = walk->loose->items;
	bool lone_frame = node->depth == 2 && steps_of(walk->loose, &stacks[last])[1] == PATH_END;

	if (node->first_waiting == walk->nr_waiting ||
	    (node->depth >= 2 && !lone_frame && node->worth < walk->threshold))
		return node->worth;
	walk->nr_kept += node->depth >= 2 && !lone_frame;
	for (size_t i = node->first_waiting; walk->for_good && i < walk->nr_waiting; i++) {
		stacks[walk->waiting[i]].kept_length = node->depth >= 2 ? node->depth : 0;
		stacks[walk->waiting[i]].kept_with = walk->waiting[node->first_waiting];
	}
	walk->nr_waiting = node->first_waiting;
	return 0;
}

/* Gives how many nodes the threshold keeps. */
static size_t walk_trie(struct trie_walk *walk, double threshold)
{
	const struct loose_stacks *loose = walk->loose;
	struct open_node *top = walk->nodes;

	*top = (struct open_node){ 0 };
	walk->threshold = threshold;
	walk->nr_waiting = walk->nr_kept = 0;
	for (size_t i = 0; i < loose->count; i++) {
		const struct loose_stack *stack = &loose->items[i];
		uint32_t shared = i + 1 < loose->count ? stack[1].shared : 0;

		if (top->depth < stack->length)
			*++top = (struct open_node){ stack->length, walk->nr_waiting, 0 };
		top->worth += stack->worth;
		walk->waiting[walk->nr_waiting++] = i;
		while (top->depth > shared) {
			double rest = close_node(walk, top, i);

			if (top[-1].depth >= shared)
				(--top)->worth += rest;
			else
				*top = (struct open_node){ shared, top->first_waiting, rest };
		}
		if (!shared)
			top->worth = (double)(walk->nr_waiting = 0);
	}
	return walk->nr_kept;
}

static int choose(struct loose_stacks *loose, size_t limit)
{
	autofree struct open_node *nodes = calloc(MAX_PATH_LENGTH + 1, sizeof(*nodes));
	autofree uint32_t *waiting = calloc(loose->count, sizeof(*waiting));
	struct trie_walk walk = { .loose = loose, .nodes = nodes, .waiting = waiting };
	double low, high = 0;

	if (!nodes || !waiting)
		return -ENOMEM;
	for (struct loose_stack *stack = loose->items + 1; stack < loose->items + loose->count;
	     stack++)
		stack->shared =
			stack->key == stack[-1].key ? count_shared(loose, stack - 1, stack) : 0;
	if (walk_trie(&walk, 0) > limit) {
		for (size_t i = 0; i < loose->count; i++)
			high += loose->items[i].worth;
		high = limit ? high / (double)limit : INFINITY;
		low = high / 1024;
		for (int round = 0; limit && round < BISECTIONS; round++) {
			double middle = sqrt(low * high);

			*(walk_trie(&walk, middle) > limit ? &low : &high) = middle;
		}
	}
	walk.for_good = true;
	walk_trie(&walk, high);
	return 0;
}

static int keep(struct summary *summary, struct dictionary *dictionary, struct loose_stacks *loose,
		struct error *err)
{
	struct summary_block *block = summary->blocks;
	uint64_t total[MAX_SUMS_WIDTH] = { 0 };

	for (size_t i = 0; i < summary->nr_blocks; i++)
		sums__total(&summary->blocks[i].tables[TABLE_OWN], total);
	summary->folded = total[0];
	for (struct loose_stack *stack = loose->items; stack < loose->items + loose->count;
	     stack++) {
		struct loose_stack *first = &loose->items[stack->kept_with];
		const uint32_t *steps = steps_of(loose, stack);

		if (!stack->kept_length)
			continue;
		if (stack == first && (!stack->id || stack->kept_length != stack->length) &&
		    dictionary__add_path(dictionary, steps, stack->kept_length, &stack->id, err))
			return -err->code;
		while (block->key != stack->key)
			block++;
		if (sums__add(&block->tables[TABLE_STACKS], first->id, values_of(loose, stack)))
			return error__oom(err);
		if (path__is_whole(steps, stack->kept_length))
			summary->folded -= values_of(loose, stack)[0];
	}
	return 0;
}

int summary__fold(struct summary *summary, struct dictionary *dictionary,
		  struct loose_stacks *loose, size_t limit, struct error *err)
{
	size_t count = 0;
	int ret;

	for (size_t i = 0; i < summary->nr_blocks; i++)
		count += summary->blocks[i].tables[TABLE_STACKS].count;
	if (!loose->count && count <= limit)
		return 0;
	ret = loosen(summary, dictionary, loose, err);
	if (!ret && loose->count) {
		qsort_r(loose->items, loose->count, sizeof(*loose->items), compare_paths, loose);
		ret = weigh(summary, dictionary, loose, err);
		ret = ret ?: choose(loose, limit) ? error__oom(err) : 0;
		ret = ret ?: keep(summary, dictionary, loose, err);
	}
	loose_stacks__release(loose);
	return ret;
}

struct ranked_block {
	double worth;
	struct summary_block *block;
	const char *text; /* of its key, while that is folded */
	size_t size;
};

/* For any struct that begins with its worth. */
static int by_worth(const void *left, const void *right)
{
	return COMPARE(*(const double *)right, *(const double *)left);
}

/* A comm, a cgroup or one label. The first two are named by their letters, as no label can be. */
struct facet {
	char name[LABEL_KEY_MAX + 1];
	size_t nr_values;
};

struct facets {
	struct interner names, values;
	struct facet *items;
};

static int count_value(struct facets *facets, const char *name, const char *value)
{
	size_t count = facets->names.count, before = facets->values.count, number;
	uint64_t pair[2] = { 0, packing__checksum(value, strlen(value)) };

	if (!*value || !strcmp(value, OTHER_NAME))
		return 0;
	if (!interner__add(&facets->names, name, strlen(name), &number) ||
	    (number == count && !ARRAY_APPEND(facets->items, count)))
		return -ENOMEM;
	pair[0] = number;
	if (!interner__add(&facets->values, pair, sizeof(pair), NULL))
		return -ENOMEM;
	snprintf(facets->items[number].name, LABEL_KEY_MAX + 1, "%s", name);
	facets->items[number].nr_values += facets->values.count - before;
	return 0;
}

/* The labels that outlast a pod go last, as keep_heaviest() has made room for them. */
static size_t width_of(const struct facet *facet)
{
	if (!strcmp(facet->name, "namespace"))
		return 1;
	return strcmp(facet->name, "workload") ? 3 * facet->nr_values : 2;
}

/* Finds the facet with the most values. Gives 1, or 0 if the keys fit the room as they are. */
static int find_widest(const struct ranked_block *ranks, size_t count, size_t room,
		       struct facet *widest)
{
	struct facets facets = { 0 };
	struct interner keys = { 0 };
	struct label label;
	int ret = 0;

	*widest = (struct facet){ 0 };
	for (const struct ranked_block *rank = ranks; !ret && rank < ranks + count; rank++) {
		const char *set = key__field(rank->text, rank->size, FIELD_LABELS);

		if (!interner__add(&keys, rank->text, rank->size, NULL) ||
		    count_value(&facets, "C", key__field(rank->text, rank->size, FIELD_COMM)) ||
		    count_value(&facets, "G", key__field(rank->text, rank->size, FIELD_CGROUP)))
			ret = -ENOMEM;
		while (!ret && labels__next(&set, &label))
			ret = count_value(&facets, label.key, label.value);
	}
	for (size_t i = 0; !ret && keys.count > room && i < facets.names.count; i++)
		if (width_of(&facets.items[i]) > width_of(widest))
			*widest = facets.items[i];
	interner__release(&keys);
	interner__release(&facets.names);
	interner__release(&facets.values);
	free(facets.items);
	return ret ?: !!widest->nr_values;
}

/* A cgroup gives up one level at a time, so that those above it still match. */
static int fold_facet(struct ranked_block *rank, const char *name, struct interner *texts)
{
	autobuf struct buf key = { 0 };
	struct label label;

	FOR_EACH_FIELD(field, rank->text, rank->size)
	{
		const char *cut = *field == FIELD_CGROUP ? strrchr(field, '/') : NULL;
		autobuf struct buf value = { 0 };

		if (cut && !strcmp(cut + 1, OTHER_NAME))
			cut = memrchr(field, '/', cut - field);
		if (*field == *name && isupper(*name) && field[1])
			buf__printf(&value, "%.*s" OTHER_NAME, cut ? (int)(cut - field) : 0,
				    field + 1);
		else
			buf__printf(&value, "%s", field + 1);
		if (*field == FIELD_LABELS && *labels__get(field + 1, name, &label))
			labels__set(&value, name, OTHER_NAME);
		key.failed |= value.failed;
		key__add(&key, *field, labels__text(&value));
	}
	rank->text = key.failed ? NULL : interner__add(texts, key.data, key.size, NULL);
	rank->size = key.size;
	return rank->text ? 0 : -ENOMEM;
}

static const char *label_of(const struct ranked_block *rank, const char *key, struct label *label)
{
	return labels__get(key__field(rank->text, rank->size, FIELD_LABELS), key, label);
}

/* Numbers what is left of a key that has given up all but its namespace and this label. */
static bool number_rest(const struct ranked_block *rank, const char *name, struct interner *rests,
			size_t *number)
{
	autobuf struct buf rest = { 0 };
	struct label label;

	FOR_EACH_FIELD(field, rank->text, rank->size)
	if (!isupper(*field))
		key__add(&rest, *field, field + 1);
	key__add(&rest, FIELD_LABELS, label_of(rank, "namespace", &label));
	key__add(&rest, FIELD_LABELS, label_of(rank, name, &label));
	return !rest.failed && interner__add(rests, rest.data, rest.size, number);
}

struct weighed_value {
	double worth;
	size_t number;
};

/* Leaves a label so many values. A workload weighs what all its pods do, however short each was. */
static int keep_heaviest(struct ranked_block *ranks, size_t count, const char *name, size_t most,
			 struct interner *texts)
{
	autofree struct weighed_value *sums = calloc(count, sizeof(*sums));
	autofree size_t *numbers = calloc(count, sizeof(*numbers));
	autofree bool *is_kept = calloc(count, sizeof(*is_kept));
	struct interner rests = { 0 };
	int ret = sums && numbers && is_kept ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < count; i++) {
		ret = number_rest(&ranks[i], name, &rests, &numbers[i]) ? 0 : -ENOMEM;
		sums[numbers[i]].worth += ranks[i].worth;
		sums[numbers[i]].number = numbers[i];
	}
	if (!ret)
		qsort(sums, rests.count, sizeof(*sums), by_worth);
	for (size_t i = 0; !ret && i < MIN(rests.count, most); i++)
		is_kept[sums[i].number] = true;
	for (size_t i = 0; !ret && i < count; i++)
		ret = is_kept[numbers[i]] ? 0 : fold_facet(&ranks[i], name, texts);
	interner__release(&rests);
	return ret;
}

/* Only what makes them many is given up: threads that name themselves cost no label. */
static int fold_facets(struct ranked_block *ranks, size_t count, struct dictionary *dictionary,
		       struct error *err)
{
	struct interner texts = { 0 };
	size_t room = FOLDED_KEYS;
	struct facet widest;
	struct label label;
	int ret = 0;

	for (size_t i = 0; i < count; i++) {
		if (dictionary__get(dictionary, ENTRY_TEXT, ranks[i].block->key, &ranks[i].text,
				    &ranks[i].size, err))
			return -err->code;
		if (*label_of(&ranks[i], "pod", &label))
			room = FOLDED_KEYS_OF_PODS;
	}
	ranks += MAX_SUMMARY_KEYS - room;
	count -= MAX_SUMMARY_KEYS - room;
	if (room == FOLDED_KEYS_OF_PODS)
		ret = keep_heaviest(ranks, count, "namespace", room / 4, &texts) ?:
			      keep_heaviest(ranks, count, "workload", room / 2, &texts);
	/* A round takes a label, or a level of cgroups. */
	for (int round = 0;
	     !ret && round < MAX_ROUNDS && (ret = find_widest(ranks, count, room, &widest)) > 0;
	     round++)
		for (size_t i = 0; ret >= 0 && i < count; i++)
			ret = fold_facet(&ranks[i], widest.name, &texts);
	ret = ret ? error__oom(err) : 0;
	for (size_t i = 0; !ret && i < count; i++)
		ret = dictionary__add(dictionary, ENTRY_TEXT, ranks[i].text, ranks[i].size,
				      &ranks[i].block->key, err);
	interner__release(&texts);
	return ret;
}

int summary__fold_keys(struct summary *summary, struct dictionary *dictionary, struct error *err)
{
	autofree struct ranked_block *ranks = NULL;
	autosummary struct summary old = EMPTY_SUMMARY;
	autosums struct sums groups = { .width = MAX_SUMS_WIDTH };

	if (summary->nr_blocks <= MAX_SUMMARY_KEYS)
		return 0;
	if (total_groups(&groups, summary, dictionary, err))
		return -err->code;
	ranks = calloc(summary->nr_blocks, sizeof(*ranks));
	if (!ranks)
		return error__oom(err);
	old.blocks = TAKE_PTR(summary->blocks);
	old.nr_blocks = TAKE(summary->nr_blocks, 0);
	for (size_t i = 0; i < old.nr_blocks; i++) {
		const uint64_t *group = find_group(&groups, dictionary, old.blocks[i].key, err);
		uint64_t total[MAX_SUMS_WIDTH] = { 0 };

		if (!group)
			return -err->code;
		sums__total(&old.blocks[i].tables[TABLE_OWN], total);
		ranks[i].worth = worth_in(group, total, old.blocks[i].tables->width);
		ranks[i].block = &old.blocks[i];
	}
	qsort(ranks, old.nr_blocks, sizeof(*ranks), by_worth);
	if (fold_facets(ranks, old.nr_blocks, dictionary, err))
		return -err->code;
	for (size_t i = 0; i < old.nr_blocks; i++) {
		struct summary one = { .blocks = ranks[i].block, .nr_blocks = 1 };

		if (database__explain(dictionary->database, summary__merge(summary, &one), err))
			return -err->code;
	}
	return summary->nr_blocks > MAX_SUMMARY_KEYS ?
		       database__explain(dictionary->database, -EFBIG, err) :
		       0;
}
