/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One folder's summaries, as a forest of parts.
 *
 * A part holds the sums of one minute, hour or day. A minute is open, and takes in more, until the
 * recording has moved past it. Then it gets the next serial number, and its sums never change: what
 * comes late for that minute makes another part. An hour is the sum of a run of minutes with
 * consecutive serials, and a day that of a run of hours. So every sample is in exactly one root,
 * and a part can stand in for its children, in an answer or once they have been dropped.
 */
#pragma once

#include "analyze/history/fold.h"
#include "base/clock.h"

enum resolution {
	RESOLUTION_MINUTE,
	RESOLUTION_HOUR,
	RESOLUTION_DAY,
	NR_RESOLUTIONS
};

static inline uint64_t resolution__length(enum resolution resolution)
{
	return resolution == RESOLUTION_MINUTE ? 60 * SEC :
	       resolution == RESOLUTION_HOUR   ? 3600 * SEC :
						 86400 * SEC;
}

static inline const char *resolution__name(uint64_t length)
{
	return length > 3600 * SEC ? "day" : length > 60 * SEC ? "hour" : "minute";
}

/* The most stacks that a new part keeps. */
static inline size_t resolution__stacks(enum resolution resolution)
{
	return resolution == RESOLUTION_DAY ? 8192 : 4096;
}

struct history_part {
	int64_t id;
	enum resolution resolution;
	uint64_t start;	     /* of its minute, hour or day, by UTC */
	struct range extent; /* from its first recorded moment to its last; never empty */
	int64_t first, last; /* the serials that it stands for; 0 while it is open */
	bool has_parent, has_children;
	unsigned int thinned; /* how often ageing has folded it further */
	uint64_t bytes;
};

#define NR_THINNINGS 4

/* The most stacks that a part keeps. */
static inline size_t history_part__stacks(const struct history_part *part)
{
	static const size_t divisors[NR_THINNINGS] = { 1, 4, 32, SIZE_MAX };

	return resolution__stacks(part->resolution) /
	       divisors[MIN(part->thinned, NR_THINNINGS - 1)];
}

struct history_parts {
	struct history_part *items;
	size_t count;
};

#define autoparts __attribute__((cleanup(history_parts__release)))
void history_parts__release(struct history_parts *parts);

struct ranges {
	struct range *items;
	size_t count;
};

/* Gives 0 or -ENOMEM. */
int ranges__add(struct ranges *ranges, struct range range);
/* The first that overlaps a range, or NULL. */
const struct range *ranges__find(const struct ranges *ranges, struct range range);
void ranges__release(struct ranges *ranges);

/* Whether it lies in more than one slot. step may be 0. */
static inline bool history_part__straddles(const struct history_part *part, uint64_t step)
{
	return step && part->extent.since / step != (part->extent.until - 1) / step;
}

/* For qsort(). */
int history_part__by_time(const void *left, const void *right);

struct history {
	struct database database;
	struct dictionary dictionary;
};

/* Opens FOLDER/.history, whose directory a writer must have made, and begins a transaction. */
int history__open(const char *folder, bool writable, struct history **history, struct error *err);
int history__open_as(const char *folder, const char *name, enum database_use use,
		     struct history **history, struct error *err);
/* Whatever has not been committed is undone. */
void history__close(struct history *history);
DEFINE_CLEANUP(struct history *, history__close)
/* Makes all changes so far last, together, and begins the next transaction. */
int history__commit(struct history *history, struct error *err);

#define PART_COLUMNS \
	"id, grain, start, since, until, first, last, has_parent, has_children, thinned, bytes"
#define PARTS_WHERE "SELECT " PART_COLUMNS " FROM parts WHERE "

/* Appends the parts that a query from PARTS_WHERE gives. Those before an error are listed. */
int history__list(struct history *history, const char *sql, const int64_t *numbers, size_t count,
		  struct history_parts *parts, struct error *err);
/* Each appends to parts, in the order of their serials. */
int history__roots(struct history *history, struct history_parts *parts, struct error *err);
int history__children(struct history *history, const struct history_part *parent,
		      struct history_parts *parts, struct error *err);
/* At most limit parts of a resolution, from the one that holds a serial or else the next. */
int history__parts_from(struct history *history, enum resolution resolution, int64_t serial,
			size_t limit, struct history_parts *parts, struct error *err);

/* Reads a part's head and those of its tables that have a bit, into an empty summary. */
int history__load(struct history *history, const struct history_part *part, unsigned int tables,
		  struct summary *summary, struct error *err);
/* Stores a summary that has been folded as a part, which is new if its id is 0. */
int history__store(struct history *history, struct history_part *part, struct summary *summary,
		   struct error *err);
/* Writes what has changed about a part, other than its sums. */
int history__update(struct history *history, const struct history_part *part, struct error *err);
int history__delete(struct history *history, const struct history_part *part, struct error *err);
