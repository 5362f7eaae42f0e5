/* SPDX-License-Identifier: GPL-2.0-only */
/* Moments as people type them after --since and --until, and as we print them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include "base/error.h"

/* Unix time in nanoseconds, from since up to but not including until. */
struct range {
	uint64_t since;
	uint64_t until;
};

#define RANGE_ALL ((struct range){ 0, UINT64_MAX })

static inline bool range__is_all(const struct range *range)
{
	return !range->since && range->until == UINT64_MAX;
}

static inline uint64_t range__length(const struct range *range)
{
	return range->until > range->since ? range->until - range->since : 0;
}

/* Both take an empty range to be no time at all. */
struct range range__overlap(struct range a, struct range b);
struct range range__hull(struct range a, struct range b);

/* Adds to an array of spans, which stay in order and apart. Gives 0 or -ENOMEM. */
int spans__cover(struct range **spans, size_t *nr_spans, struct range span);

static inline bool range__overlaps(struct range a, struct range b)
{
	return MAX(a.since, b.since) < MIN(a.until, b.until);
}

static inline bool range__holds(struct range outer, struct range inner)
{
	return outer.since <= inner.since && inner.until <= outer.until;
}

/* "14:02", "2026-03-01T14:02:30+01:00", "yesterday", "10m ago". Failures are usage errors. */
int when__parse(const char *text, uint64_t now, uint64_t *moment, struct error *err);

enum {
	WHEN_TEXT = 96
};
/* Local time with its offset, in a form that when__parse() reads back. */
char *when__format(char out[WHEN_TEXT], uint64_t moment);
/* RFC 3339 in UTC, to the nanosecond. */
char *when__format_utc(char out[WHEN_TEXT], uint64_t moment);
/* "A to B", "since A" or "until B". */
char *when__format_range(char out[WHEN_TEXT], const struct range *range);
/* Into a buffer that lasts until the end of the calling block. */
#define WHEN(moment) when__format((char[WHEN_TEXT]){ 0 }, moment)
#define WHEN_UTC(moment) when__format_utc((char[WHEN_TEXT]){ 0 }, moment)
#define RANGE_TEXT(range) when__format_range((char[WHEN_TEXT]){ 0 }, range)
