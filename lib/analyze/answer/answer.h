/* SPDX-License-Identifier: GPL-2.0-only */
/* The one way in which a verb gets a profile, whatever its sources are. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/selection.h"

/*
 * Uses summaries for whole slots, and files for the edges and for what summaries lack. flags are
 * enum profile_flag. Where only coarse summaries are left, the profile's range is wider or its step
 * longer than the query's, and a notice says so.
 */
int answer__profile(const struct query *query, unsigned int flags, struct profile **profile,
		    struct error *err);

/* The files of a query, for what only files can give. It tells of those that are gone. */
int answer__selection(const struct query *query, const char *what, struct selection **selection,
		      struct error *err);

/* The time that has files or summaries, within the range or not; for a fleet, within it. */
int answer__recorded(const struct query *query, struct range *recorded, struct error *err);
