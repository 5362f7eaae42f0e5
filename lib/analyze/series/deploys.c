// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/series/deploys.h"

#include "analyze/query/sample_labels.h"
#include "base/clock.h"
#include "base/compare.h"
#include "base/labels.h"

/* A deploy is "just before" a change for this long, or for two slots. */
#define LONGEST_DELAY (15 * (60 * SEC))
/* An old value that comes back is a rollback if it was away for this many slots. */
#define LEAST_ABSENCE 3

/* A value in one slot. Its strings are interned. */
struct sighting {
	const char *label, *program, *value;
	uint64_t slot;
	size_t number; /* of the three strings together */
};

struct label_value {
	uint64_t first, last; /* slots, so far */
	bool seen;
};

struct sightings {
	struct interner values, known;
	struct sighting *items;
	size_t count;
};

static int note_labels(struct deploys *deploys, struct sightings *sightings,
		       const struct profile_key *key)
{
	const char *labels = key->values[DIM_LABELS];
	struct label label, program;

	for (const char *set = labels; labels__next(&set, &label);) {
		bool is_build = !strcmp(label.key, "build");
		struct sighting sighting = { .slot = key->slot };
		size_t number;

		if (!is_build && label_key__is_automatic(label.key))
			continue;
		sighting.label = interner__text(&deploys->texts, label.key);
		sighting.value = interner__text(&deploys->texts, label.value);
		sighting.program = interner__text(
			&deploys->texts, is_build ? labels__get(labels, "program", &program) : "");
		if (!sighting.label || !sighting.value || !sighting.program ||
		    !interner__add(&sightings->values, &sighting, offsetof(struct sighting, slot),
				   &sighting.number) ||
		    !interner__add(&sightings->known, &sighting, sizeof(sighting), &number))
			return -ENOMEM;
		if (number == sightings->count && !ARRAY_APPEND(sightings->items, sightings->count))
			return -ENOMEM;
		sightings->items[number] = sighting;
	}
	return 0;
}

static int compare_subjects(const struct sighting *a, const struct sighting *b)
{
	return strcmp(a->label, b->label) ?: strcmp(a->program, b->program);
}

static int compare_sightings(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return compare_subjects(a, b) ?: COMPARE(a->slot, b->slot) ?: strcmp(a->value, b->value);
}

/* Whether a value is still there a few slots after the first of these sightings. */
static bool stays(const struct sighting *from, const struct sighting *end, const char *value,
		  uint64_t step)
{
	for (const struct sighting *at = from;
	     at < end && at->slot <= from->slot + LEAST_ABSENCE * step; at++)
		if (at->value == value && at->slot > from->slot + step)
			return true;
	return false;
}

/* Two values that merely take turns, as two programs of one name do, are one deploy at most. */
static int follow_subject(struct deploys *deploys, const struct sighting *run, size_t count,
			  struct label_value *values, uint64_t step)
{
	size_t newest = 0; /* the sighting of the value that came last, of those in the last slot */

	for (size_t i = 0, current = 0; i < count; i++) {
		struct label_value *value = &values[run[i].number];
		uint64_t slot = run[i].slot;
		const struct label_value *old;
		struct deploy *deploy;
		bool arrives;

		if (i && slot != run[i - 1].slot)
			newest = TAKE(current, i);
		old = &values[run[newest].number];
		arrives = !value->seen || (slot - value->last > LEAST_ABSENCE * step &&
					   old->first > value->last - MIN(value->last, step) &&
					   !stays(&run[i], run + count, run[newest].value, step));
		arrives &= old != value;
		if (!value->seen || arrives)
			value->first = slot;
		value->seen = true;
		value->last = slot;
		if (value->first > values[run[current].number].first)
			current = i;
		if (!arrives || slot == run->slot)
			continue;
		deploy = ARRAY_APPEND(deploys->items, deploys->count);
		if (!deploy)
			return -ENOMEM;
		*deploy = (struct deploy){ slot, run->label, run->program, run[newest].value,
					   run[i].value };
	}
	return 0;
}

static int compare_deploys(const void *left, const void *right)
{
	const struct deploy *a = left, *b = right;
	int order = COMPARE(a->time, b->time);

	return order				      ?:
		       strcmp(a->label, b->label)     ?:
		       strcmp(a->program, b->program) ?:
							strcmp(a->to, b->to);
}

int deploys__find(struct deploys *deploys, const struct profile *profile)
{
	struct sightings sightings = { 0 };
	autofree struct label_value *values = NULL;
	struct interner keys = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < profile->nr_stacks; i++) {
		const struct profile_key *key = profile->stacks[i].key;
		size_t nr_keys = keys.count;

		if (!interner__add(&keys, &key, sizeof(key), NULL))
			ret = -ENOMEM;
		else if (keys.count > nr_keys)
			ret = note_labels(deploys, &sightings, key);
	}
	values = calloc(sightings.values.count + 1, sizeof(*values));
	ret = values ? ret : -ENOMEM;
	if (sightings.count)
		qsort(sightings.items, sightings.count, sizeof(*sightings.items),
		      compare_sightings);
	for (size_t from = 0, to; !ret && from < sightings.count; from = to) {
		for (to = from + 1; to < sightings.count; to++)
			if (compare_subjects(&sightings.items[from], &sightings.items[to]))
				break;
		ret = follow_subject(deploys, &sightings.items[from], to - from, values,
				     profile->step);
	}
	if (deploys->count)
		qsort(deploys->items, deploys->count, sizeof(*deploys->items), compare_deploys);
	interner__release(&keys);
	interner__release(&sightings.values);
	interner__release(&sightings.known);
	free(sightings.items);
	return ret;
}

void deploys__release(struct deploys *deploys)
{
	free(TAKE_PTR(deploys->items));
	deploys->count = 0;
	interner__release(&deploys->texts);
}

/* A label that someone gave says most, then a new build of that very program, then any other. */
static int relevance(const struct deploy *deploy, const char *binary)
{
	const char *name = basename(binary ?: "");
	size_t length = strlen(deploy->program);

	if (!length)
		return 2;
	return !strncmp(name, deploy->program, length) && strchr(" ", name[length]);
}

const struct deploy *deploys__before(const struct deploys *deploys, uint64_t time, uint64_t step,
				     const char *binary)
{
	uint64_t slot = time - time % step, delay = MAX(LONGEST_DELAY, 2 * step);
	const struct deploy *best = NULL;

	for (size_t i = 0; i < deploys->count && deploys->items[i].time <= slot + step; i++) {
		const struct deploy *deploy = &deploys->items[i];

		/* One in the next slot may have come first, but only if nothing else did. */
		if (deploy->time + delay < slot || (best && deploy->time > slot))
			continue;
		if (!best || relevance(deploy, binary) >= relevance(best, binary) ||
		    (relevance(deploy, binary) && deploy->time > best->time))
			best = deploy;
	}
	return best;
}
