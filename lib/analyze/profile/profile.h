/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Samples summed by distinct stack. Files, summaries and threads each make a part, and parts merge.
 * All text is raw: escape it on output. Within a profile equal text has one address, never NULL.
 */
#pragma once

#include "analyze/profile/quality.h"
#include "analyze/query/query.h"
#include "base/intern.h"
#include "base/numbers.h"
#include "code/symbols/location.h"
#include "perfdata/memory_events.h"
#include "perfdata/metric.h"

/* Deeper stacks lose their outermost frames. */
#define MAX_STACK_DEPTH 8192
/* Stands for all the functions or processes that have no sums of their own. */
#define OTHER_NAME "[other]"
/*
 * Formats for the names of hidden members, which summaries store: how many samples a member took
 * for itself, and the nanoseconds that a file's cycles stand for.
 */
#define SAMPLES_OF "samples(%s)"
#define TIME_OF "time(%s)"
/* And for what stands among the events of a file for each metric that it defines. */
#define METRIC_OF "metric(%016llx)"

/* What a question needs. A source may leave out whatever is not asked for. */
enum profile_flag {
	/* The low bits are one for each dimension. Only those that the code names are listed. */
	PROFILE_BY_HOST = 1 << DIM_HOST,
	PROFILE_BY_COMM = 1 << DIM_COMM,
	PROFILE_BY_LABELS = 1 << DIM_LABELS,
	PROFILE_BY_STORED = (1 << NR_STORED_DIMENSIONS) - 1,
	/* Raw files give whole stacks and both names whatever these three say. */
	PROFILE_BY_FUNCTION = 1 << DIM_FUNCTION,
	PROFILE_BY_BINARY = 1 << DIM_BINARY,
	/* Frames of missing binaries are kept apart by their places, which summaries store. */
	PROFILE_PLACES = 1 << 22,
	/* The question joins the unnamed functions of several builds, so it needs them all. */
	PROFILE_JOINS_BUILDS = 1 << 23,
	PROFILE_TOTALS = 1 << 24,    /* each function's total, for which caller_only rows will do */
	PROFILE_LEAF_ONLY = 1 << 25, /* every stack has one frame */
	PROFILE_MAY_BE_EMPTY = 1 << 26, /* no samples, and perhaps no members, is not an error */
	/* A question's binaries keep their paths, though one is a later version of another. */
	PROFILE_OWN_PATHS = 1 << 27,
	/* Only files can give lines, or the inlined functions of a query's with_inlined. */
	PROFILE_BY_LINE = 1 << DIM_LINE,
	/* The same two, from those sources that have them. */
	PROFILE_ANY_LINES = 1 << 28,
	PROFILE_ANY_INLINED = 1 << 29,
	PROFILE_ANY_DETAIL = PROFILE_ANY_LINES | PROFILE_ANY_INLINED,
	/* Only files have these either. Each is true of one build, so paths are not matched. */
	PROFILE_OF_BUILDS = 1 << DIM_ADDRESS | 1 << DIM_BUILD_ID,

	/* For a flame graph. */
	PROFILE_STACKS = PROFILE_BY_COMM | PROFILE_BY_FUNCTION | PROFILE_BY_BINARY,
};

/* What tells equal stacks apart. It has no padding. */
struct profile_key {
	const char *values[NR_KEY_DIMENSIONS]; /* each is "" unless its flag was given */
	/* Whatever the flags, the ids of event sets: the samples' group, and all of their file. */
	const char *group, *events;
	uint64_t slot; /* its start, a multiple of the profile's step */
	/*
	 * Its stacks have one frame, and stand for samples that had it as a caller. They count only
	 * for --children. Their sums may be negative, by wrapping round.
	 */
	uint64_t caller_only;
	/* Not 0 if its stacks hold a level, at the end of its slot: see levels.h. */
	uint64_t census;
};

/* The census of a key that no other can replace. */
#define CENSUS_SETTLED 1

/* One session's level at the end of a slot, as far as one file or summary knows it. */
struct census {
	uint64_t origin, folder; /* hashes */
	uint64_t slot;
	struct range known;	    /* the time of its source, up to its own */
	uint64_t explained, figure; /* as the quality counts them */
};

struct profile_stack {
	const struct profile_key *key;
	const uint32_t *frames; /* indexes into the profile's frames, the leaf first */
	uint32_t depth;		/* at least 1 */
	uint64_t samples;
};

enum {
	LEVEL_USER = 1,
	LEVEL_KERNEL = 2
};

/*
 * An event. Events of one name in different files are one member, as are one event's on
 * all the core PMUs of a hybrid CPU.
 */
struct profile_member {
	const char *name;
	const char *unit;    /* "nanoseconds", "bytes" or "count" */
	unsigned int levels; /* of privilege at which it counts */
	bool read; /* some of it was only read at another's samples, so its split is an estimate */
	bool hidden;  /* it is no event, but tells of one */
	bool derived; /* profile__finish() makes it from others */
	bool in_metric;
	uint32_t cores; /* a bit for each core PMU that counted it, or 0 if all did */
	size_t turn;	/* which item of --event named it; SIZE_MAX to go by its name */
	size_t place;	/* by which profile__finish() orders it */
	uint64_t total;
	uint64_t samples;  /* that carry it: its own, or else its leader's */
	uint64_t *weights; /* one for each stack */
};

/* Events that were counted together: in one group, or in one file. */
struct event_set {
	const char *id;	    /* made from the rest, so that every host and summary agrees on it */
	const char **names; /* of members; a group has its leader first */
	size_t count;
	bool of_file;
	uint64_t samples; /* of such files in the range, whatever the filters; 0 if it is unknown */
};

struct profile_slot {
	uint64_t start;
	struct quality quality;
};

/*
 * A stack's or a row's sums are columns: its samples, and then a weight for each member, hidden
 * ones included. These are the columns of a member over the stacks that count for a ratio.
 */
struct ratio_term {
	size_t weight, samples;
};

/* A ratio of two members that means something, such as "IPC". */
struct profile_ratio {
	char name[176];
	struct ratio_term over, under;
	double scale; /* 100 for a percentage, 1000 for "a thousand instructions" */
	bool estimate;
};

#define MAX_RATIOS 16

/* One of the names in a metric's formula. */
struct metric_term {
	bool is_duration; /* and no event */
	struct ratio_term columns;
	int member;  /* that has the same weights, or -1 if only some of them count */
	double each; /* the mean weight of a sample; 0 if it was only read */
};

struct profile_metric {
	struct metric_note note;
	struct formula formula;
	int result; /* the formula's step */
	struct metric_term *terms;
	/* Its name in answers; and as both terms its base, which is what it is a rate of. */
	struct profile_ratio ratio;
	char title[232];       /* that name, with its unit in brackets */
	const char *bound;     /* in words, if it is one of top-down's kinds of stall */
	double whole;	       /* its value for all of the profile, or NAN */
	double scale;	       /* beside which a smaller value's error is judged */
	unsigned int filtered; /* the profile's */
	bool has_duration;
	bool is_count; /* it grows with the time that it is taken over */
};

struct binary_match {
	const char *path;
	const char *counted_as;
};

struct profile {
	struct location *frames;
	size_t nr_frames;
	struct profile_stack *stacks;
	size_t nr_stacks;
	/* At least one. With --event only those named, in that order: the first is the default. */
	struct profile_member *members;
	size_t nr_members;
	size_t nr_hidden; /* that follow those, once it is finished */
	struct event_set *sets;
	size_t nr_sets;

	uint64_t samples;     /* of leaders */
	size_t nr_files;      /* that recorded the range, whether they are still there or not */
	size_t nr_files_read; /* and what the answer was made from, by answer__profile() */
	size_t nr_summaries;
	uint64_t resolution; /* the length of the coarsest summary */
	bool has_clock;	     /* if not, all times are by the samples' own clock */
	bool of_fleet;
	bool coarsened; /* the summaries allow no step as short as the query's */
	struct strings hosts;
	struct strings silent_hosts; /* of a fleet: heard from near the range, but not in it */
	struct strings fallbacks;    /* "feature: effect" */
	struct strings metric_notes;
	struct strings kills; /* for want of memory: see levels.h */
	struct census *censuses;
	size_t nr_censuses;

	struct quality quality;
	uint64_t step;		    /* 0, or the length of the slots */
	struct profile_slot *slots; /* in time order; only those of which anything is known */
	size_t nr_slots;
	struct range *covered; /* the time that was recorded; in order and apart */
	size_t nr_covered;
	uint64_t now; /* when the sources were looked at */

	/* From profile__finish(). */
	struct range range;    /* the part of the range asked for that the sources span */
	uint64_t level_slot;   /* the one whose level is that of the whole */
	uint64_t recorded;     /* the length of all that is covered */
	unsigned int filtered; /* a bit for each dimension that the query has a filter for */
	bool picks_events;     /* with --event */
	double gap_share;      /* of the range asked for, which was not recorded */
	size_t weight_samples; /* the column of the first member's samples */
	/* Of the recordings that lack the first member: an event or NULL, and the samples. */
	const char *left_out_event;
	uint64_t left_out; /* 0 if that is unknown */
	struct profile_ratio ratios[MAX_RATIOS];
	size_t nr_ratios;
	struct profile_metric *metrics;
	size_t nr_metrics;

	struct binary_match *matches; /* from matching__unify() */
	size_t nr_matches;

	struct profile_tables *tables;
};

/* An empty one, with a clock. NULL without memory. */
struct profile *profile__new(uint64_t step);
void profile__free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile__free)

/*
 * These find a thing or add it. They copy strings, take NULL as "", and fail only for memory.
 * A frame gets its function's stable_name().
 */
const struct profile_key *profile__key(struct profile *profile, const struct profile_key *key);
int profile__frame(struct profile *profile, const struct location *location);
int profile__member(struct profile *profile, const char *name, const char *unit);
/* list holds pointers to names. The set stays where it is until the next is added. */
struct event_set *profile__event_set(struct profile *profile, const struct buf *list, bool of_file);
/* key is from profile__key(). Gives the stack's index. */
int profile__stack(struct profile *profile, const struct profile_key *key, const uint32_t *frames,
		   uint32_t depth);

/* Takes out the stacks of other keys, but not from the totals, and settles the censuses of these.
 */
int profile__keep_stacks(struct profile *profile,
			 bool (*is_kept)(void *context, const struct profile_key *key),
			 void *context);

/* These add to a stack's sums and, unless it is caller_only, to the totals. */
static inline void profile__add_samples(struct profile *profile, size_t stack, uint64_t samples)
{
	profile->stacks[stack].samples += samples;
	profile->samples += profile->stacks[stack].key->caller_only ? 0 : samples;
}

static inline void profile__add_weight(struct profile *profile, size_t stack, size_t member,
				       uint64_t weight, uint64_t samples)
{
	profile->members[member].weights[stack] += weight;
	if (profile->stacks[stack].key->caller_only)
		return;
	profile->members[member].total += weight;
	profile->members[member].samples += samples;
}

static inline size_t profile__nr_columns(const struct profile *profile)
{
	return 1 + profile->nr_members + profile->nr_hidden;
}

static inline void profile__add_to_sums(const struct profile *profile, size_t stack, uint64_t *sums)
{
	sums[0] += profile->stacks[stack].samples;
	for (size_t column = 1; column < profile__nr_columns(profile); column++)
		sums[column] += profile->members[column - 1].weights[stack];
}

/* These give 0 or -ENOMEM. Quality counts for the whole, and for the slot that holds the time. */
int profile__add_quality(struct profile *profile, uint64_t time, const struct quality *quality);
int profile__count(struct profile *profile, uint64_t time, enum quality_count what, uint64_t count);
int profile__cover(struct profile *profile, struct range recorded);
/* Of those that differ by a running count, only the highest is kept. */
int profile__add_fallback(struct profile *profile, const char *text);
/* Keeps them in order, and at most a thousand. */
int profile__add_kill(struct profile *profile, const char *text);
/* Takes what follows METRIC_NOTE. Past MAX_METRICS it adds a fallback instead. */
int profile__define_metric(struct profile *profile, const char *note);
/* Both have the same step, and neither has been finished. */
int profile__merge(struct profile *into, const struct profile *from);
/* Orders the members by --event, drops unused ones, and works out ratios, range and gaps. */
int profile__finish(struct profile *profile, const struct query *query);
/* Of a finished one: makes CPU_TIME_EVENT its first member, if it has a clock or cycles. */
int profile__weigh_by_time(struct profile *profile);

/* Whether a stack passes --function: 1, 0 or -ENOMEM. A profile is asked with one filter only. */
int profile__passes(struct profile *profile, const struct filter *filter, const uint32_t *frames,
		    uint32_t depth);

/* NULL if no set has the id. Here ids and names are the profile's own texts. */
struct event_set *profile__find_set(const struct profile *profile, const char *id);
bool event_set__has(const struct event_set *set, const char *name);
/* The member that --event NAME would mean, or -1. */
int profile__find_member(const struct profile *profile, const char *name);
bool member__is_hidden(const char *name);
char *metric__id(char out[32], const char *note);
/* Into a buffer that lasts until the end of the calling block. */
#define METRIC_ID(note) metric__id((char[32]){ 0 }, note)
/* Keeps the first so many. */
void profile__drop_metrics(struct profile *profile, size_t kept);
/* Writes a sentence on the members that were only read. False if there are none. */
bool profile__estimates(const struct profile *profile, struct buf *text);
