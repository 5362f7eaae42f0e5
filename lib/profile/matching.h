/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the programs and libraries that two profiles have at different paths. */
#pragma once

#include "profile/profile.h"
#include "symbols/symbols.h"

struct binary_match {
	const char *path;
	const char *counted_as;
};

struct binary_matches {
	struct binary_match *items;
	size_t count;
};

/*
 * Gives each such binary, and its process, one name in both profiles, which then share strings and
 * must be freed together. Both were built with these symbols. The caller frees matches->items.
 * Gives 0 or -ENOMEM.
 */
int matching__unify(struct profile *before, struct profile *after, const struct symbols *symbols,
		    struct binary_matches *matches);
