/* SPDX-License-Identifier: GPL-2.0-only */
/* The names in a directory of sysfs or tracefs, in order, without those that begin with a dot. */
#pragma once

#include <dirent.h>

#include "base/error.h"

struct listing {
	struct dirent **entries;
	int count;
};

#define autolisting __attribute__((cleanup(listing__release)))

#define listing__for_each(name, listing)                 \
	for (int at_ = 0; at_ < (listing)->count; at_++) \
		for (const char *name = (listing)->entries[at_]->d_name; name; name = NULL)

/* Returns 0, or a negative errno with the listing empty. */
int listing__read(struct listing *listing, const char *path_fmt, ...) printf_like(2, 3);
/* Adds a name at the end. Returns 0 or -ENOMEM. */
int listing__add(struct listing *listing, const char *name);
void listing__release(struct listing *listing);

/* The entry of that name, or else one that differs only in letter case, or NULL. */
const char *listing__find(const struct listing *listing, const char *name);
