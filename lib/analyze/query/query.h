/* SPDX-License-Identifier: GPL-2.0-only */
/* What is asked: sources, a range and filters. */
#pragma once

#include <string.h>

#include "analyze/query/dimensions.h"
#include "analyze/query/when.h"
#include "base/buf.h"
#include "base/cleanup.h"

struct strings {
	char **items;
	size_t count;
};

/* These add a copy, the second only if there is none yet. They give its index, or -ENOMEM. */
int strings__append(struct strings *strings, const char *text);
int strings__add(struct strings *strings, const char *text);
/* Gives 0 or -ENOMEM. */
int strings__add_all(struct strings *strings, const struct strings *others);
int strings__find(const struct strings *strings, const char *text);
/* Adds "a, b, c" to out, and only the first few of a long list. Gives out's text. */
const char *strings__join(const struct strings *strings, struct buf *out);
void strings__release(struct strings *strings);

/* A sample must match one of each set of alternatives. For a function, any of its frames may. */
struct filter {
	struct strings lists[NR_DIMENSIONS];
	struct strings events;
};

/* A bit for each dimension that has any items. */
unsigned int filter__dimensions(const struct filter *filter);
/* The index of an item's first alternative from an index on, or else the length of the list. */
size_t filter__alternative(const struct filter *filter, enum dimension_id id, const char *item,
			   size_t from);
/* Whether a value passes, with no regard to the alternatives of one item. Either may be NULL. */
bool filter__has_but(const struct filter *filter, enum dimension_id id, const char *value,
		     const char *ignored);

static inline bool filter__has(const struct filter *filter, enum dimension_id id, const char *value)
{
	return !filter->lists[id].count || filter__has_but(filter, id, value, NULL);
}

/* The event to rank by before a profile is whole, given the first event of its recordings. */
const char *filter__weight(const struct filter *filter, const char *first);
bool filter__has_event(const struct filter *filter, const char *event);
/* Fails unless each event that it names is among those recorded. */
int filter__check_events(const struct filter *filter, const struct strings *recorded,
			 struct error *err);

/* How long work talks to its caller. Either function may be NULL. */
struct observer {
	/* Called often, and at the end with doing NULL. A negative errno stops the work. */
	int (*progress)(void *context, const char *doing, uint64_t done, uint64_t total,
			struct error *err);
	void (*notice)(void *context, const char *text);
	void *context;
};

int observer__progress(const struct observer *observer, const char *doing, uint64_t done,
		       uint64_t total, struct error *err);
void observer__notice(const struct observer *observer, const char *fmt, ...) printf_like(2, 3);

/* Stands before another observer, which hears each notice only once. */
struct notice_log {
	const struct observer *next;
	struct strings notices;
};

struct observer notice_log__observer(struct notice_log *log);

struct found_files;

/* Owns all that it points to. */
struct query {
	struct strings sources;	   /* files and folders; "-" is stdin */
	struct strings debug_dirs; /* saved binaries, besides any .debug in or above a source */
	struct range range;
	uint64_t step; /* 0, or sums are kept apart by slots of this length, counted from 1970 */
	/* With a step, summaries may sum all but this many functions as one; 0 for no limit. */
	size_t max_functions;
	bool with_inlined; /* inlined functions are frames of their own */
	struct filter filter;
	bool no_history; /* only files are read */
	/* May refuse the files that the sources hold, before any is read. May be NULL. */
	int (*vet)(const void *context, const struct query *query, const struct found_files *found,
		   struct error *err);
	const void *vet_context;
	struct observer observer;
	/* Borrowed, so that several profiles read a binary once. May be NULL. */
	struct symbols *symbols;
};

void query__release(struct query *query);
/* Whether any source is stdin or a pipe. */
bool query__is_read_once(const struct query *query);

/* The range that was asked for, up to now. An open end is where held has its own. */
struct range query__asked(const struct query *query, uint64_t now, struct range held);
