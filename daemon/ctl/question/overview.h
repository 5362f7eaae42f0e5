/* SPDX-License-Identifier: GPL-2.0-only */
/* What a profile covers and how far it can be trusted, for people and as JSON. */
#pragma once

#include "analyze/profile/profile.h"
#include "base/json.h"

/* The range, the samples, what was lost, throttled or multiplexed, and the fallbacks. */
void overview__print(FILE *out, const struct profile *profile);
/* The same with the members' totals, as a new JSON object. */
json_t *overview__json(const struct profile *profile);

/* Above a table, with a blank line. CSV has no place for it, so it goes to the query's notices. */
void overview__introduce(bool csv, const struct query *query, const struct profile *profile);
