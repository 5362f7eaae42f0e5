/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The mappings of an address space: sorted, and without overlaps. A change or a search takes
 * logarithmic time, and a copy none, since copies share whatever neither has changed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Every item begins with these three fields. */
struct extent {
	uint64_t start, end, offset;
};

struct extent_type {
	size_t size;
	/* For what an item refers to, when it is copied and when it is freed. May be NULL. */
	void (*hold)(void *item);
	void (*drop)(void *item);
};

/* Zero is an empty set. */
struct extents {
	struct extent_node *root;
};

/* The first item that ends above the address, or NULL. */
const void *extents__next(const struct extents *set, uint64_t address);
/* The item that holds the address, or NULL. */
const void *extents__find(const struct extents *set, uint64_t address);
/* The item that has this start, no longer shared, so that it may change. NULL without memory. */
void *extents__own(struct extents *set, const struct extent_type *type, uint64_t start);
/* Adds a copy of an item in place of whatever it overlaps. Returns 0 or -ENOMEM. */
int extents__insert(struct extents *set, const struct extent_type *type, const void *item);
size_t extents__count(const struct extents *set);
struct extents extents__share(const struct extents *set);
void extents__clear(struct extents *set, const struct extent_type *type);
