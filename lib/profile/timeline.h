/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a profile's timeline within its slots, whatever times come and in whatever order. */
#pragma once

#include "profile/profile.h"
#include "query/spread.h"

/* The slot of a time. Making room may move what the profile's and its members' slots hold. */
size_t timeline__slot(struct profile *profile, uint64_t time);

/* In place of a member, for the slots' lost samples. */
#define TIMELINE_LOST SIZE_MAX

/* Adds to a member's timeline the part of a spread count that fell in a range. */
void timeline__spread(struct profile *profile, size_t member, uint64_t part,
		      const struct spread *spread, const struct range *range);

/* Notes that files stand for a range, which overlaps none that was noted before. */
void timeline__cover(struct profile *profile, struct range range);

/* members has the place in into of each of from's members. */
void timeline__merge(struct profile *into, const struct profile *from, const size_t *members);
