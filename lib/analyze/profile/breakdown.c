// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/breakdown.h"

#include "analyze/profile/levels.h"
#include "analyze/query/waits.h"
#include "base/compare.h"
#include "code/symbols/unnamed.h"

/* The caller of a function that has none, and the callee of one that is running itself. */
#define ROOT_NAME "[root]"
#define SELF_NAME "[self]"
#define NO_LABEL "[none]"

/* A row's names are those that a stack's key gives, and those that a frame gives. */
typedef const char *const *half_row;

struct row_adder {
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

static int find_rebuilt(const struct row_adder *adder)
{
	__attribute__((cleanup(numbers__clear))) struct numbers *places = NULL;

	for (size_t side = 0; side < adder->nr_profiles; side++) {
		const struct profile *profile = adder->profiles[side];

		for (size_t i = 0; i < profile->nr_frames; i++) {
			const struct location *frame = &profile->frames[i];
			char build[PLACE_TEXT];
			uint64_t *first;
			uintptr_t kept;

			if (!frame->place)
				continue;
			kept = (uintptr_t)interner__text(&adder->breakdown->texts,
							 code_place__build(frame->place, build));
			first = numbers__get(&places, frame->binary, strlen(frame->binary));
			if (!kept || !first)
				return -ENOMEM;
			*first = *first ?: kept;
			if (*first != kept &&
			    strings__add(&adder->breakdown->rebuilt, frame->binary) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static bool is_joined(const struct row_adder *adder, const struct location *frame)
{
	return frame->place && strings__find(&adder->breakdown->rebuilt, frame->binary) >= 0;
}

/* The sum of the totals of functions that call each other means nothing. */
static bool has_total(const struct row_adder *adder, const struct location *frame)
{
	return !frame->place ||
	       (strcmp(frame->function, OTHER_NAME) != 0 && !is_joined(adder, frame));
}

static void write_function(const struct row_adder *adder, const struct location *frame,
			   struct buf *out)
{
	char joined[UNNAMED_TEXT];

	if (is_joined(adder, frame))
		buf__printf(out, "%s", unnamed__name(frame->binary, "*", joined));
	else
		buf__printf(out, "%s", *frame->function ? frame->function : UNKNOWN_NAME);
}

/* The innermost function, and then the callers in user space. */
static void write_stack(const struct row_adder *adder, const struct profile_stack *stack,
			struct buf *out)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct location *frame =
			&adder->profiles[adder->side]->frames[stack->frames[i]];

		if (i && frame->kind == LOCATION_KERNEL)
			continue;
		buf__printf(out, "%s", i ? " < " : "");
		write_function(adder, frame, out);
	}
}

/* What a column shows for the stack in hand, or for a frame. NULL if it has written that to out. */
static const char *value_of(const struct row_adder *adder, const struct breakdown_column *column,
			    const struct location *frame, struct buf *out)
{
	const struct profile *profile = adder->profiles[adder->side];
	const struct profile_stack *stack = &profile->stacks[adder->stack];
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
	case DIM_ADDRESS:
		return frame->address ?: "";
	case DIM_BUILD_ID:
		return frame->build_id ?: "";
	case DIM_LINE:
		buf__printf(out, "%s:%u", frame->file, frame->line);
		return *frame->file ? NULL : "";
	case DIM_FUNCTION:
		write_function(adder, frame, out);
		return NULL;
	case DIM_BINARY:
		return frame->binary;
	case DIM_STACK:
		write_stack(adder, stack, out);
		return NULL;
	default:
		return values[column->id];
	}
}

/* With no frame, it is the half of the stack in hand. */
static half_row find_half(struct row_adder *adder, const struct location *frame)
{
	const struct breakdown_options *options = adder->options;
	const char *names[MAX_COLUMNS] = { NULL };

	for (size_t i = 0; i < options->nr_columns; i++) {
		const struct breakdown_column *column = &options->columns[i];
		const char *name;

		if (dimensions[column->id].of_frame != !!frame)
			continue;
		adder->scratch.size = 0;
		name = value_of(adder, column, frame, &adder->scratch) ?:
									 (char *)adder->scratch.data;
		if (adder->scratch.failed)
			return NULL;
		names[i] = interner__text(&adder->breakdown->texts, *name ? name : UNKNOWN_NAME);
		if (!names[i])
			return NULL;
	}
	return interner__add(&adder->breakdown->halves, names, options->nr_columns * sizeof(*names),
			     NULL);
}

static int make_sums(const struct row_adder *adder, struct breakdown_row *row)
{
	for (size_t side = 0; side < adder->nr_profiles; side++) {
		row->sums[side] =
			calloc(profile__nr_columns(adder->profiles[side]), sizeof(uint64_t));
		if (!row->sums[side])
			return -ENOMEM;
	}
	return 0;
}

static struct breakdown_row *find_row(struct row_adder *adder, half_row of_key, half_row of_frame)
{
	struct breakdown *breakdown = adder->breakdown;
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
	row->split = breakdown__profile_flags(adder->options);
	for (size_t i = 0; i < adder->options->nr_columns; i++)
		row->names[i] = of_key[i] ?: of_frame[i];
	return make_sums(adder, row) ? NULL : row;
}

/* Says whether the row had not had this stack yet. */
static bool add_to_row(const struct row_adder *adder, struct breakdown_row *row)
{
	const struct profile *profile = adder->profiles[adder->side];

	if (TAKE(row->last_stack, adder->nr_stacks) == adder->nr_stacks)
		return false;
	if (profile__in_whole(profile, profile->stacks[adder->stack].key))
		profile__add_to_sums(profile, adder->stack, row->sums[adder->side]);
	return true;
}

static int add_frame(struct row_adder *adder, size_t frame)
{
	static const struct location ends[] = {
		{ .binary = ROOT_NAME, .function = ROOT_NAME, .file = "" },
		{ .binary = SELF_NAME, .function = SELF_NAME, .file = "" },
	};
	const struct profile *profile = adder->profiles[adder->side];
	const struct breakdown *breakdown = adder->breakdown;
	struct breakdown_row *row;

	if (!adder->of_frames[frame])
		adder->of_frames[frame] = find_half(
			adder, frame < profile->nr_frames ? &profile->frames[frame] :
							    &ends[frame - profile->nr_frames]);
	row = find_row(adder, adder->of_key, adder->of_frames[frame]);
	if (!row)
		return -ENOMEM;
	if (!add_to_row(adder, row) || !breakdown->added)
		return 0;
	return breakdown->added(breakdown->context, row->number, adder->stack);
}

/* Walks from the focus towards the root, or the leaf. A call to itself is no step. */
static int add_neighbours(struct row_adder *adder, const struct profile_stack *stack)
{
	const struct breakdown_options *options = adder->options;
	bool met = false, adjacent = false;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < stack->depth; i++) {
		uint32_t frame = stack->frames[options->callees ? stack->depth - 1 - i : i];

		if (!adder->in_focus[frame] && (adjacent || (met && options->children)))
			ret = add_frame(adder, frame);
		adjacent = adder->in_focus[frame];
		met |= adjacent;
	}
	if (met)
		add_to_row(adder, &adder->breakdown->total);
	if (!ret && adjacent)
		ret = add_frame(adder, adder->profiles[adder->side]->nr_frames + options->callees);
	return ret;
}

static int add_stack(struct row_adder *adder, const struct profile_stack *stack, bool children)
{
	const struct location *frames = adder->profiles[adder->side]->frames;
	int ret = 0;

	adder->nr_stacks++;
	if (adder->options->focus)
		return add_neighbours(adder, stack);
	if (!stack->key->caller_only)
		add_to_row(adder, &adder->breakdown->total);
	for (uint32_t i = 0; !ret && i < (children ? stack->depth : 1); i++)
		if (!children || has_total(adder, &frames[stack->frames[i]]))
			ret = add_frame(adder, stack->frames[i]);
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

static int add_side(struct row_adder *adder)
{
	bool children = breakdown__profile_flags(adder->options) & PROFILE_TOTALS;
	const struct profile *profile = adder->profiles[adder->side];
	autofree half_row *of_frames = calloc(profile->nr_frames + 2, sizeof(*of_frames));
	autofree bool *in_focus = calloc(profile->nr_frames + 1, sizeof(*in_focus));
	bool by_stack = breakdown__column(adder->options, "stack") >= 0;
	const char *focus = adder->options->focus;
	const struct profile_key *key = NULL;
	int ret = of_frames && in_focus ? 0 : -ENOMEM;

	adder->of_frames = of_frames;
	adder->in_focus = in_focus;
	for (size_t i = 0; !ret && focus && i < profile->nr_frames; i++)
		in_focus[i] = dimension__matches(DIM_FUNCTION, profile->frames[i].function, focus);
	for (adder->stack = 0; !ret && adder->stack < profile->nr_stacks; adder->stack++) {
		const struct profile_stack *stack = &profile->stacks[adder->stack];

		if ((stack->key->caller_only && !children) || is_empty(profile, adder->stack))
			continue;
		if (TAKE(key, stack->key) != stack->key || by_stack)
			adder->of_key = find_half(adder, NULL);
		ret = add_stack(adder, stack, children);
	}
	return ret;
}

int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles)
{
	struct row_adder adder = { breakdown, options, profiles, .nr_profiles = nr_profiles };
	int ret = make_sums(&adder, &breakdown->total);

	if (!ret && breakdown->joins_builds &&
	    (breakdown__profile_flags(options) & (PROFILE_BY_FUNCTION | PROFILE_OF_BUILDS)) ==
		    PROFILE_BY_FUNCTION)
		ret = find_rebuilt(&adder);
	breakdown->total.split = options->focus ? PROFILE_BY_FUNCTION : 0;
	for (; !ret && adder.side < nr_profiles; adder.side++)
		ret = add_side(&adder);
	buf__release(&adder.scratch);
	return ret;
}

void breakdown__tell_joined(const struct breakdown *breakdown, const struct observer *observer)
{
	autobuf struct buf list = { 0 };

	if (breakdown->rebuilt.count)
		observer__notice(
			observer,
			"unnamed functions cannot be matched across builds, so they are one "
			"row, which --children leaves out, in %s: install debug packages, or "
			"set DEBUGINFOD_URLS",
			strings__join(&breakdown->rebuilt, &list));
}

static int compare_rows(const void *left, const void *right)
{
	const struct breakdown_row *a = left, *b = right;
	int order = COMPARE(b->rank, a->rank);

	for (size_t i = 0; !order && i < MAX_COLUMNS && a->names[i]; i++)
		order = dimension__compare_values(a->names[i], b->names[i]);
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
	strings__release(&breakdown->rebuilt);
	interner__release(&breakdown->texts);
	interner__release(&breakdown->halves);
	interner__release(&breakdown->pairs);
}
