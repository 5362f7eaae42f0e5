// SPDX-License-Identifier: GPL-2.0-only
#include "profile/breakdown.h"

struct summer {
	struct breakdown *breakdown;
	unsigned int keys;
	bool children;
	const struct profile *const *profiles;
	size_t nr_profiles;
	size_t nr_stacks; /* so far, of all the profiles */
	const char *names[NR_BREAKDOWN_KEYS];
};

unsigned int breakdown__profile_flags(const struct breakdown_options *options)
{
	return (options->keys & 1 << BY_HOST ? PROFILE_BY_HOST : 0) |
	       (options->keys & 1 << BY_CGROUP ? PROFILE_BY_CGROUP : 0) |
	       (options->keys & 1 << BY_PMU ? PROFILE_BY_PMU : 0) |
	       (options->keys & 1 << BY_PID ? PROFILE_BY_PID : 0) |
	       (options->children ? 0 : PROFILE_LEAF_ONLY);
}

static bool set_name(struct summer *summer, enum breakdown_key key, const char *name)
{
	if (!(summer->keys & 1 << key))
		return true;
	summer->names[key] = interner__text(&summer->breakdown->texts, *name ? name : UNKNOWN_NAME);
	return summer->names[key];
}

static struct breakdown_row *find_row(struct summer *summer)
{
	struct breakdown *breakdown = summer->breakdown;
	struct breakdown_row *row;
	size_t number;
	const char *const *names =
		interner__add(&breakdown->keys, summer->names, sizeof(summer->names), &number);

	if (!names || number < breakdown->nr_rows)
		return names ? &breakdown->rows[number] : NULL;
	row = ARRAY_APPEND(breakdown->rows, breakdown->nr_rows);
	if (!row)
		return NULL;
	row->names = names;
	for (size_t side = 0; side < summer->nr_profiles; side++) {
		row->sums[side] = calloc(1 + summer->profiles[side]->nr_members, sizeof(uint64_t));
		if (!row->sums[side])
			return NULL;
	}
	return row;
}

static int add_stack(struct summer *summer, size_t side, size_t index)
{
	const struct profile *profile = summer->profiles[side];
	const struct profile_stack *stack = &profile->stacks[index];
	char pid[16];

	summer->nr_stacks++;
	snprintf(pid, sizeof(pid), "%d", stack->pid);
	if (!set_name(summer, BY_HOST, stack->host) || !set_name(summer, BY_PMU, stack->pmu) ||
	    !set_name(summer, BY_CGROUP, stack->cgroup) ||
	    !set_name(summer, BY_COMM, stack->comm) || !set_name(summer, BY_PID, pid))
		return -ENOMEM;

	for (uint32_t i = 0; i < (summer->children ? stack->depth : 1); i++) {
		const struct profile_frame *frame = &profile->frames[stack->frames[i]];
		struct breakdown_row *row;

		if (!set_name(summer, BY_FUNCTION, frame->function) ||
		    !set_name(summer, BY_BINARY, frame->binary) || !(row = find_row(summer)))
			return -ENOMEM;
		if (TAKE(row->last_stack, summer->nr_stacks) == summer->nr_stacks)
			continue;
		row->sums[side][0] += stack->samples;
		for (size_t m = 0; m < profile->nr_members; m++)
			row->sums[side][1 + m] += profile->members[m].weights[index];
	}
	return 0;
}

int breakdown__build(struct breakdown *breakdown, const struct breakdown_options *options,
		     const struct profile *const *profiles, size_t nr_profiles)
{
	struct summer summer = { breakdown, options->keys, options->children, profiles, nr_profiles,
				 0,	    { NULL } };

	for (size_t side = 0; side < nr_profiles; side++)
		for (size_t i = 0; i < profiles[side]->nr_stacks; i++)
			if (add_stack(&summer, side, i))
				return -ENOMEM;
	return 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct breakdown_row *a = left, *b = right;
	int order = (a->rank < b->rank) - (a->rank > b->rank);

	for (size_t key = 0; !order && key < NR_BREAKDOWN_KEYS; key++)
		order = a->names[key] ? strverscmp(a->names[key], b->names[key]) : 0;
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
	interner__release(&breakdown->keys);
}
