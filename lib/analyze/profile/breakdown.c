// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/breakdown.h"

#include "analyze/query/waits.h"

/* The caller of a function that has none, and the callee of one that is running itself. */
#define ROOT_NAME "[root]"
#define SELF_NAME "[self]"
#define NO_LABEL "[none]"

/* A row's names are those that a stack's key gives, and those that a frame gives. */
typedef const char *const *half_row;

struct summer {
	struct breakdown *breakdown;
	const struct breakdown_options *options;
	const struct profile *const *profiles;
	size_t nr_profiles;
	size_t nr_stacks; /* so far, of all the profiles */
	struct buf scratch;

	/* Of the profile in hand. Past its own frames are two more: ROOT_NAME's and SELF_NAME's. */
	size_t side;
	half_row *of_frames;
	bool *in_focus;
	half_row of_key;
	size_t stack;
};

/* The innermost function, and then the callers in user space. */
static void write_stack(const struct profile *profile, const struct profile_stack *stack,
			struct buf *out)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct location *frame = &profile->frames[stack->frames[i]];

		if (!i || frame->kind != LOCATION_KERNEL)
			buf__printf(out, "%s%s", i ? " < " : "",
				    *frame->function ? frame->function : UNKNOWN_NAME);
	}
}

/* What a column shows for the stack in hand, or for a frame. NULL if it has written that to out. */
static const char *value_of(const struct summer *summer, const struct breakdown_column *column,
			    const struct location *frame, struct buf *out)
{
	const struct profile *profile = summer->profiles[summer->side];
	const struct profile_stack *stack = &profile->stacks[summer->stack];
	const char *const *values = stack->key->values;
	struct label label;

	switch (column->id) {
	case DIM_LABELS:
		labels__get(values[DIM_LABELS], strchr(column->title, ':') + 1, &label);
		buf__printf(out, "%s", *label.value ? label.value : NO_LABEL);
		return NULL;
	case DIM_WAIT:
		labels__get(values[DIM_LABELS], WAIT_LABEL, &label);
		buf__printf(out, "%s", *label.value ? label.value : WAIT_NONE_NAME);
		return NULL;
	case DIM_LINE:
		buf__printf(out, "%s:%u", frame->file, frame->line);
		return *frame->file ? NULL : "";
	case DIM_FUNCTION:
		return frame->function;
	case DIM_BINARY:
		return frame->binary;
	case DIM_STACK:
		write_stack(profile, stack, out);
		return NULL;
	default:
		return values[column->id];
	}
}

/* With no frame, it is the half of the stack in hand. */
static half_row find_half(struct summer *summer, const struct location *frame)
{
	const struct breakdown_options *options = summer->options;
	const char *names[MAX_COLUMNS] = { NULL };

	for (size_t i = 0; i < options->nr_columns; i++) {
		const struct breakdown_column *column = &options->columns[i];
		const char *name;

		if (dimensions[column->id].of_frame != !!frame)
			continue;
		summer->scratch.size = 0;
		name = value_of(summer, column, frame, &summer->scratch) ?:
			       (char *)summer->scratch.data;
		if (summer->scratch.failed)
			return NULL;
		names[i] = interner__text(&summer->breakdown->texts, *name ? name : UNKNOWN_NAME);
		if (!names[i])
			return NULL;
	}
	return interner__add(&summer->breakdown->halves, names,
			     options->nr_columns * sizeof(*names), NULL);
}

static int make_sums(const struct summer *summer, struct breakdown_row *row)
{
	for (size_t side = 0; side < summer->nr_profiles; side++) {
		row->sums[side] =
			calloc(profile__nr_columns(summer->profiles[side]), sizeof(uint64_t));
		if (!row->sums[side])
			return -ENOMEM;
	}
	return 0;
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
	return make_sums(summer, row) ? NULL : row;
}

/* Says whether the row had not had this stack yet. */
static bool add_to_row(const struct summer *summer, struct breakdown_row *row)
{
	if (TAKE(row->last_stack, summer->nr_stacks) == summer->nr_stacks)
		return false;
	profile__add_to_sums(summer->profiles[summer->side], summer->stack,
			     row->sums[summer->side]);
	return true;
}

static int add_frame(struct summer *summer, size_t frame)
{
	static const struct location ends[] = {
		{ .binary = ROOT_NAME, .function = ROOT_NAME, .file = "" },
		{ .binary = SELF_NAME, .function = SELF_NAME, .file = "" },
	};
	const struct profile *profile = summer->profiles[summer->side];
	const struct breakdown *breakdown = summer->breakdown;
	struct breakdown_row *row;

	if (!summer->of_frames[frame])
		summer->of_frames[frame] = find_half(
			summer, frame < profile->nr_frames ? &profile->frames[frame] :
							     &ends[frame - profile->nr_frames]);
	row = find_row(summer, summer->of_key, summer->of_frames[frame]);
	if (!row)
		return -ENOMEM;
	if (!add_to_row(summer, row) || !breakdown->added)
		return 0;
	return breakdown->added(breakdown->context, row->number, summer->stack);
}

/* Walks from the focus towards the root, or the leaf. A call to itself is no step. */
static int add_neighbours(struct summer *summer, const struct profile_stack *stack)
{
	const struct breakdown_options *options = summer->options;
	bool met = false, adjacent = false;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < stack->depth; i++) {
		uint32_t frame = stack->frames[options->callees ? stack->depth - 1 - i : i];

		if (!summer->in_focus[frame] && (adjacent || (met && options->children)))
			ret = add_frame(summer, frame);
		adjacent = summer->in_focus[frame];
		met |= adjacent;
	}
	if (met)
		add_to_row(summer, &summer->breakdown->total);
	if (!ret && adjacent)
		ret = add_frame(summer,
				summer->profiles[summer->side]->nr_frames + options->callees);
	return ret;
}

static int add_stack(struct summer *summer, const struct profile_stack *stack, bool children)
{
	int ret = 0;

	summer->nr_stacks++;
	if (summer->options->focus)
		return add_neighbours(summer, stack);
	if (!stack->key->caller_only)
		add_to_row(summer, &summer->breakdown->total);
	for (uint32_t i = 0; !ret && i < (children ? stack->depth : 1); i++)
		ret = add_frame(summer, stack->frames[i]);
	return ret;
}

/* A summary's stack may have only samples of a member that --event leaves out. */
static bool is_empty(const struct profile *profile, size_t stack)
{
	uint64_t any = profile->stacks[stack].samples;

	for (size_t m = 0; !any && m < profile->nr_members; m++)
		any = profile->members[m].weights[stack];
	return !any;
}

static int add_side(struct summer *summer)
{
	bool children = breakdown__profile_flags(summer->options) & PROFILE_TOTALS;
	const struct profile *profile = summer->profiles[summer->side];
	autofree half_row *of_frames = calloc(profile->nr_frames + 2, sizeof(*of_frames));
	autofree bool *in_focus = calloc(profile->nr_frames + 1, sizeof(*in_focus));
	bool by_stack = breakdown__column(summer->options, "stack") >= 0;
	const char *focus = summer->options->focus;
	const struct profile_key *key = NULL;
	int ret = of_frames && in_focus ? 0 : -ENOMEM;

	summer->of_frames = of_frames;
	summer->in_focus = in_focus;
	for (size_t i = 0; !ret && focus && i < profile->nr_frames; i++)
		in_focus[i] = dimension__matches(DIM_FUNCTION, profile->frames[i].function, focus);
	for (summer->stack = 0; !ret && summer->stack < profile->nr_stacks; summer->stack++) {
		const struct profile_stack *stack = &profile->stacks[summer->stack];

		if ((stack->key->caller_only && !children) || is_empty(profile, summer->stack))
			continue;
		if (TAKE(key, stack->key) != stack->key || by_stack)
			summer->of_key = find_half(summer, NULL);
		ret = add_stack(summer, stack, children);
	}
	return ret;
}

int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles)
{
	struct summer summer = { breakdown, options, profiles, .nr_profiles = nr_profiles };
	int ret = make_sums(&summer, &breakdown->total);

	for (; !ret && summer.side < nr_profiles; summer.side++)
		ret = add_side(&summer);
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
	for (size_t side = 0; side < MAX_SIDES; side++)
		free(TAKE_PTR(breakdown->total.sums[side]));
	free(TAKE_PTR(breakdown->rows));
	breakdown->nr_rows = 0;
	interner__release(&breakdown->texts);
	interner__release(&breakdown->halves);
	interner__release(&breakdown->pairs);
}
