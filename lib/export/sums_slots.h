/* SPDX-License-Identifier: GPL-2.0-only */
/* The time slots of a page's sums, and the quality of each. */
#pragma once

#include "analyze/profile/profile.h"
#include "base/json.h"

/* Slot i begins at start + i * step. The range cuts the first and the last. */
struct sums_slots {
	struct range range;
	uint64_t start, step;
	size_t count; /* at least 1 */
};

/* The profile's own slots, or runs of them if they are more than most. */
struct sums_slots sums_slots__fit(const struct profile *profile, struct range range, size_t most);
size_t sums_slots__of(const struct sums_slots *slots, uint64_t time);
/* The members of SumsData that go by time. NULL without memory. */
json_t *sums_slots__json(const struct sums_slots *slots, const struct profile *profile);
