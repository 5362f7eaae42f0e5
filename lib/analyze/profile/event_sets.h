/* SPDX-License-Identifier: GPL-2.0-only */
/* Which events were counted together: in one group, or in one file. */
#pragma once

#include <stdbool.h>

#include "base/intern.h"
#include "base/numbers.h"

struct event_set {
	const char *id;	    /* made from the rest, so that every host and summary agrees on it */
	const char **names; /* of members; a group has its leader first */
	size_t count;
	bool of_file;
	uint64_t samples; /* of such files in the range, whatever the filters; 0 if it is unknown */
};

/* Zero is empty. Texts are from one interner, and are compared by their addresses. */
struct event_sets {
	struct event_set *items;
	size_t count;
	struct numbers *places; /* from 1, by id */
};

/* Finds or adds a set, which stays where it is until the next is added. NULL without memory. */
struct event_set *event_sets__add(struct event_sets *sets, struct interner *texts,
				  const char *const *names, size_t count, bool of_file);
/* NULL if there is none. */
struct event_set *event_sets__find(const struct event_sets *sets, const char *id);
void event_sets__release(struct event_sets *sets);

bool event_set__has(const struct event_set *set, const char *name);
