/* SPDX-License-Identifier: GPL-2.0-only */
/* The samples of a selection, summed by distinct stack. All text is raw: escape it on output. */
#pragma once

#include "query/selection.h"
#include "symbols/location.h"

/* Strings are interned: within one profile, equal text has one address. None is NULL. */
struct profile_frame {
	const char *function; /* UNKNOWN_NAME if there is no symbol */
	const char *binary;   /* a path, "[kernel.kallsyms]", "[vdso]" and the like */
	bool kernel;
};

struct profile_stack {
	const char *comm;
	const char *host;	/* "" unless PROFILE_BY_HOST */
	const char *cgroup;	/* "" unless PROFILE_BY_CGROUP */
	const char *pmu;	/* "" unless PROFILE_BY_PMU */
	int32_t pid;		/* 0 unless PROFILE_BY_PID */
	uint32_t depth;		/* at least 1 */
	const uint32_t *frames; /* indexes into the profile's frames, the leaf first */
	uint64_t samples;
};

#define TIMELINE_SLOTS 512

/*
 * An event. Events of one name in different files are one member, as are one event's on
 * all the core PMUs of a hybrid CPU.
 */
struct profile_member {
	const char *name;
	const char *unit; /* "nanoseconds" or "count" */
	size_t leader;	  /* the member whose samples carry it, which may be itself */
	uint32_t cores;	  /* a bit for each core PMU that counted it, or 0 if all did */
	size_t turn;	  /* which item of --event named it */
	uint64_t total;
	uint64_t samples;  /* that carry it */
	uint64_t *weights; /* one for each stack */
	uint64_t timeline[TIMELINE_SLOTS];
};

struct timeline_slot {
	uint64_t samples;
	uint64_t lost;
	uint64_t throttled; /* how often the kernel began to throttle */
	uint64_t covered;   /* nanoseconds that some file stands for; 0 in a gap */
};

/* Slot i begins at start + i * width. */
struct timeline {
	uint64_t start;
	uint64_t width;
	size_t nr_slots;
	struct timeline_slot slots[TIMELINE_SLOTS];
};

/* How far the range can be trusted. Filters do not narrow it, since a lost sample has no owner. */
struct profile_quality {
	uint64_t samples; /* in the range, before the filters */
	uint64_t lost;
	uint64_t lost_sideband; /* records that name processes and maps */
	uint64_t throttles;
	/* Each from 0 to 1. */
	double lost_share;	  /* of the samples taken */
	double throttled_share;	  /* of the recorded time, during which some event was throttled */
	double multiplexed_share; /* of the time that events were enabled, spent off the PMU */
	double gap_share;	  /* of the range asked for, for which there is no file */
};

struct profile {
	struct profile_frame *frames;
	size_t nr_frames;
	struct profile_stack *stacks;
	size_t nr_stacks;
	/* At least one. With --event only those named, in that order: the first is the default. */
	struct profile_member *members;
	size_t nr_members;

	uint64_t samples;
	size_t nr_files;
	bool has_clock;	    /* if not, range and timeline are by the samples' own clock */
	struct range range; /* the part of the range asked for that the files span */
	struct timeline timeline;
	struct profile_quality quality;
	struct strings hosts;
	struct strings fallbacks; /* "feature: effect" */

	struct profile_tables *tables;
};

enum profile_flag {
	PROFILE_BY_PID = 1 << 0,
	PROFILE_BY_HOST = 1 << 1,
	PROFILE_BY_CGROUP = 1 << 2,
	PROFILE_LEAF_ONLY = 1 << 3,    /* every stack has one frame, and nothing is unwound */
	PROFILE_MAY_BE_EMPTY = 1 << 4, /* no samples, and perhaps no members, is not an error */
	PROFILE_BY_PMU = 1 << 5,
};

/* flags are enum profile_flag. The profile does not refer to the selection. */
int profile__build(const struct selection *selection, unsigned int flags, struct profile **profile,
		   struct error *err);
void profile__free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile__free)

/* The member that --event NAME would mean, or -1. */
int profile__find_member(const struct profile *profile, const char *name);

/* A ratio of two members that means something, such as "IPC". */
struct profile_ratio {
	const char *name;
	size_t over, under; /* members */
	double scale;	    /* 100 for a percentage, 1000 for "a thousand instructions" */
};

#define MAX_RATIOS 8
/* Gives how many the members allow. */
size_t profile__ratios(const struct profile *profile, struct profile_ratio ratios[MAX_RATIOS]);
