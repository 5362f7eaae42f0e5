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
	const char *label, *program, *container, *value;
	uint64_t slot;
	size_t number; /* of the four strings together */
};

struct label_value {
	uint64_t first, last; /* slots, so far */
	bool seen;
};

struct sightings {
	struct interner values, known, programs;
	struct sighting *items;
	size_t count;
};

struct image_program {
	const char *image, *program;
};

/* A pod's name changes with its image, so its container goes by its workload. */
static const char *container_of(struct deploys *deploys, const char *labels)
{
	static const char *const keys[] = { "namespace", "workload", "container_name" };
	autobuf struct buf name = { 0 };
	struct label label;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (*labels__get(labels, keys[i], &label))
			buf__printf(&name, "%s%s", name.size ? "/" : "", label.value);
	return name.failed ? NULL : interner__text(&deploys->texts, labels__text(&name));
}

static int note_program(struct deploys *deploys, struct sightings *sightings, const char *image,
			const char *program)
{
	struct image_program pair = { image, interner__text(&deploys->texts, program) };
	size_t number;

	if (!pair.program || !interner__add(&sightings->programs, &pair, sizeof(pair), &number) ||
	    (number == deploys->nr_programs &&
	     !ARRAY_APPEND(deploys->programs, deploys->nr_programs)))
		return -ENOMEM;
	deploys->programs[number] = pair;
	return 0;
}

static int note_labels(struct deploys *deploys, struct sightings *sightings,
		       const struct profile_key *key)
{
	const char *labels = key->values[DIM_LABELS];
	struct label label, program;
	/* Elsewhere, a label such as workload can only have been given. */
	bool in_pod = *labels__get(labels, "pod", &label);
	bool in_container = in_pod || *labels__get(labels, "container", &label);

	labels__get(labels, "program", &program);
	for (const char *set = labels; labels__next(&set, &label);) {
		bool is_build = !strcmp(label.key, "build");
		bool is_image = in_container && !strcmp(label.key, "image");
		struct sighting sighting = { .slot = key->slot };
		size_t number;

		if (!is_build && !is_image &&
		    (label_key__is_automatic(label.key) ||
		     (in_container && !strcmp(label.key, "container_name")) ||
		     (in_pod && label_key__is_of_container(label.key))))
			continue;
		sighting.label = interner__text(&deploys->texts, label.key);
		sighting.value = interner__text(&deploys->texts, label.value);
		sighting.program = interner__text(&deploys->texts, is_build ? program.value : "");
		sighting.container = container_of(deploys, is_image ? labels : "");
		if (!sighting.label || !sighting.value || !sighting.program || !sighting.container)
			return -ENOMEM;
		if (!strcmp(label.value, OTHER_NAME) || strstr(sighting.container, OTHER_NAME))
			continue;
		if ((is_image && note_program(deploys, sightings, sighting.value, program.value)) ||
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
	return strcmp(a->label, b->label)	      ?:
		       strcmp(a->program, b->program) ?:
							strcmp(a->container, b->container);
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
		*deploy = (struct deploy){ slot,	   run->label,	      run->program,
					   run->container, run[newest].value, run[i].value };
	}
	return 0;
}

static int compare_deploys(const void *left, const void *right)
{
	const struct deploy *a = left, *b = right;
	int order = COMPARE(a->time, b->time);

	order = order ?: strcmp(a->label, b->label) ?: strcmp(a->program, b->program);
	return order ?: strcmp(a->container, b->container) ?: strcmp(a->to, b->to);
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
	interner__release(&sightings.programs);
	free(sightings.items);
	return ret;
}

void deploys__release(struct deploys *deploys)
{
	free(TAKE_PTR(deploys->items));
	free(TAKE_PTR(deploys->programs));
	deploys->count = deploys->nr_programs = 0;
	interner__release(&deploys->texts);
}

enum relevance {
	OTHER_BUILD,
	OTHER_IMAGE, /* a library, a script or the kernel does not tell whose it is */
	OWN_BUILD,
	OWN_IMAGE,
	GIVEN_LABEL,
};

static bool is_program(const char *binary, const char *program)
{
	const char *name = basename(binary ?: "");
	size_t length = strlen(program);

	return length && !strncmp(name, program, length) && strchr(" ", name[length]);
}

static enum relevance relevance(const struct deploys *deploys, const struct deploy *deploy,
				const char *binary)
{
	if (*deploy->program)
		return is_program(binary, deploy->program) ? OWN_BUILD : OTHER_BUILD;
	for (size_t i = 0; *deploy->container && i < deploys->nr_programs; i++)
		if (deploys->programs[i].image == deploy->to &&
		    is_program(binary, deploys->programs[i].program))
			return OWN_IMAGE;
	return *deploy->container ? OTHER_IMAGE : GIVEN_LABEL;
}

const struct deploy *deploys__before(const struct deploys *deploys, uint64_t time, uint64_t step,
				     const char *binary)
{
	uint64_t slot = time - time % step, delay = MAX(LONGEST_DELAY, 2 * step);
	const struct deploy *best = NULL;

	for (size_t i = 0; i < deploys->count && deploys->items[i].time <= slot + step; i++) {
		const struct deploy *deploy = &deploys->items[i];
		enum relevance own;

		/* One in the next slot may have come first, but only if nothing else did. */
		if (deploy->time + delay < slot || (best && deploy->time > slot))
			continue;
		own = relevance(deploys, deploy, binary);
		if (!best || own >= relevance(deploys, best, binary) ||
		    (own >= OWN_BUILD && deploy->time > best->time))
			best = deploy;
	}
	return best;
}
