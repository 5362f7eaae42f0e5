/* SPDX-License-Identifier: GPL-2.0-only */
/* The ratios of members that people know by name. Each divides like by like. */
#pragma once

#include "analyze/profile/profile.h"

/* With this many, each side of a ratio is within about a third of the truth. */
#define FEWEST_SAMPLES_OF_A_RATIO 10

/* Sets the profile's ratios, once its members are in order. Gives 0 or -ENOMEM. */
int profile__find_ratios(struct profile *profile);

/* Whether two members count at the same levels, on the same cores and in the same recordings. */
bool profile__counted_alike(const struct profile *profile, size_t one, size_t other);

/* Of a row's sums. NAN if it has too few samples of either member. */
double ratio__of(const struct profile_ratio *ratio, const uint64_t *sums);
