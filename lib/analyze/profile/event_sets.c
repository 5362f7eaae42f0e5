// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/event_sets.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/buf.h"
#include "base/cleanup.h"

struct event_set *event_sets__add(struct event_sets *sets, struct interner *texts,
				  const char *const *names, size_t count, bool of_file)
{
	autofree const char **kept = NULL;
	unsigned long long hash = of_file;
	struct event_set *set;
	const char *id;
	uint64_t *place;
	char text[20];

	for (size_t i = 0; i < count; i++)
		hash = XXH64(names[i], strlen(names[i]), hash);
	snprintf(text, sizeof(text), "%016llx", hash);
	id = interner__text(texts, text);
	place = id ? numbers__get(&sets->places, &id, sizeof(id)) : NULL;
	if (!place || *place)
		return place ? &sets->items[*place - 1] : NULL;

	kept = calloc(count + 1, sizeof(*kept));
	for (size_t i = 0; kept && i < count; i++)
		if (!(kept[i] = interner__text(texts, names[i])))
			return NULL;
	set = kept ? ARRAY_APPEND(sets->items, sets->count) : NULL;
	if (!set)
		return NULL;
	*set = (struct event_set){ id, TAKE_PTR(kept), count, .of_file = of_file };
	*place = sets->count;
	return set;
}

struct event_set *event_sets__find(const struct event_sets *sets, const char *id)
{
	const uint64_t *place = numbers__find(sets->places, &id, sizeof(id));

	return place && *place ? &sets->items[*place - 1] : NULL;
}

void event_sets__release(struct event_sets *sets)
{
	while (sets->count)
		free(sets->items[--sets->count].names);
	free(TAKE_PTR(sets->items));
	numbers__clear(&sets->places);
}

bool event_set__has(const struct event_set *set, const char *name)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->names[i] == name)
			return true;
	return false;
}
