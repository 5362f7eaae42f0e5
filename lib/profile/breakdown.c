// SPDX-License-Identifier: GPL-2.0-only
#include "profile/breakdown.h"

/* A row's names are those that a stack's key gives, and those that a frame gives. */
typedef const char *const *half_row;

struct summer {
	struct breakdown *breakdown;
	const struct breakdown_options *options;
	const struct profile *const *profiles;
	size_t nr_profiles;
	size_t nr_stacks; /* so far, of all the profiles */
	struct buf scratch;
};

static half_row find_half(struct summer *summer, const struct profile_key *key,
			  const struct location *frame)
{
	const struct breakdown_options *options = summer->options;
	const char *names[MAX_COLUMNS] = { NULL };

	for (size_t i = 0; i < options->nr_columns; i++) {
		const struct breakdown_column *column = &options->columns[i];
		const char *name;

		if (column->key->of_frame != !!frame)
			continue;
		summer->scratch.size = 0;
		name = column->key->text(&(struct breakdown_item){
			key, frame, column->title + strlen(column->key->name), &summer->scratch });
		if (summer->scratch.failed)
			return NULL;
		names[i] = interner__text(&summer->breakdown->texts, *name ? name : UNKNOWN_NAME);
		if (!names[i])
			return NULL;
	}
	return interner__add(&summer->breakdown->halves, names,
			     options->nr_columns * sizeof(*names), NULL);
}

static struct breakdown_row *find_row(struct summer *summer, half_row of_key, half_row of_frame)
{
	struct breakdown *breakdown = summer->breakdown;
	const half_row pair[] = { of_key, of_frame };
	struct breakdown_row *row;
	size_t number;

	if (!of_key || !of_frame || !interner__add(&breakdown->pairs, pair, sizeof(pair), &number))
		return NULL;
	if (number < breakdown->nr_rows)
		return &breakdown->rows[number];
	row = ARRAY_APPEND(breakdown->rows, breakdown->nr_rows);
	if (!row)
		return NULL;
	row->number = number;
	for (size_t i = 0; i < summer->options->nr_columns; i++)
		row->names[i] = of_key[i] ?: of_frame[i];
	for (size_t side = 0; side < summer->nr_profiles; side++) {
		row->sums[side] = calloc(1 + summer->profiles[side]->nr_members, sizeof(uint64_t));
		if (!row->sums[side])
			return NULL;
	}
	return row;
}

static int add_to_row(struct summer *summer, struct breakdown_row *row, size_t side, size_t stack)
{
	const struct profile *profile = summer->profiles[side];
	const struct breakdown *breakdown = summer->breakdown;

	if (TAKE(row->last_stack, summer->nr_stacks) == summer->nr_stacks)
		return 0;
	row->sums[side][0] += profile->stacks[stack].samples;
	for (size_t m = 0; m < profile->nr_members; m++)
		row->sums[side][1 + m] += profile->members[m].weights[stack];
	return breakdown->added ? breakdown->added(breakdown->context, row->number, stack) : 0;
}

static int add_side(struct summer *summer, size_t side)
{
	bool children = breakdown__profile_flags(summer->options) & PROFILE_TOTALS;
	const struct profile *profile = summer->profiles[side];
	autofree half_row *of_frames = calloc(profile->nr_frames + 1, sizeof(*of_frames));
	const struct profile_key *key = NULL;
	half_row of_key = NULL;

	if (!of_frames)
		return -ENOMEM;
	for (size_t i = 0; i < profile->nr_stacks; i++) {
		const struct profile_stack *stack = &profile->stacks[i];

		if (stack->key->caller_only && !children)
			continue;
		if (TAKE(key, stack->key) != stack->key)
			of_key = find_half(summer, key, NULL);
		summer->nr_stacks++;
		for (uint32_t f = 0; f < (children ? stack->depth : 1); f++) {
			uint32_t frame = stack->frames[f];
			struct breakdown_row *row;

			if (!of_frames[frame])
				of_frames[frame] = find_half(summer, NULL, &profile->frames[frame]);
			row = find_row(summer, of_key, of_frames[frame]);
			if (!row || add_to_row(summer, row, side, i))
				return -ENOMEM;
		}
	}
	return 0;
}

int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles)
{
	struct summer summer = { breakdown, options, profiles, nr_profiles, 0, { 0 } };
	int ret = 0;

	for (size_t side = 0; !ret && side < nr_profiles; side++)
		ret = add_side(&summer, side);
	buf__release(&summer.scratch);
	return ret;
}

static int compare_rows(const void *left, const void *right)
{
	const struct breakdown_row *a = left, *b = right;
	int order = (a->rank < b->rank) - (a->rank > b->rank);

	for (size_t i = 0; !order && i < MAX_COLUMNS && a->names[i]; i++)
		order = strverscmp(a->names[i], b->names[i]);
	return order;
}

void breakdown__sort(struct breakdown *breakdown)
{
	if (breakdown->nr_rows)
		qsort(breakdown->rows, breakdown->nr_rows, sizeof(*breakdown->rows), compare_rows);
}

void breakdown__release(struct breakdown *breakdown)
{
	for (size_t i = 0; i < breakdown->nr_rows; i++)
		for (size_t side = 0; side < MAX_SIDES; side++)
			free(breakdown->rows[i].sums[side]);
	free(TAKE_PTR(breakdown->rows));
	breakdown->nr_rows = 0;
	interner__release(&breakdown->texts);
	interner__release(&breakdown->halves);
	interner__release(&breakdown->pairs);
}
