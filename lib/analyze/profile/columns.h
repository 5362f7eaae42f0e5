/* SPDX-License-Identifier: GPL-2.0-only */
/* What a stack's sums mean, by the events that were counted with it; and columns made from that. */
#pragma once

#include "analyze/profile/profile.h"
#include "base/clock.h"

/* Summaries of format 2 have no time for cycles. This is that of a sample at the default rate. */
#define ASSUMED_SAMPLE_TIME (SEC / 99)

/* The events of some stacks. Both are NULL in a profile that was not made from recordings. */
struct counted_with {
	const struct event_set *group, *file;
};

struct counted_with profile__counted_with(const struct profile *profile,
					  const struct profile_key *key);

/* One of a stack's columns times a factor. With a factor of 0 it is nothing. */
struct column_source {
	size_t column;
	uint64_t factor;
};

/* How many samples stand behind a member's weight. */
struct column_source profile__samples_source(const struct profile *profile,
					     struct counted_with with, size_t member);
/* The member that gives the CPU time of such a file: its first clock, or else its cycles; or -1. */
int profile__time_member(const struct profile *profile, const struct event_set *file);
/* The nanoseconds of CPU time. */
struct column_source profile__time_source(const struct profile *profile, struct counted_with with);

/* Whether such a file counted the member. */
bool profile__file_has(const struct profile *profile, const struct event_set *file, size_t member);

static inline uint64_t profile__value(const struct profile *profile, size_t stack,
				      struct column_source source)
{
	return source.factor * (source.column ? profile->members[source.column - 1].weights[stack] :
						profile->stacks[stack].samples);
}

typedef struct column_source source_finder(const struct profile *profile, struct counted_with with,
					   const void *context);

/* Gives a member the weights that find() leads to, and their total. */
void profile__fill_member(struct profile *profile, size_t member, source_finder *find,
			  const void *context);
/* Gives a column with those values, or -ENOMEM. If there is none, it adds a hidden member. */
int profile__derive_column(struct profile *profile, source_finder *find, const void *context);
