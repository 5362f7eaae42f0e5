/* SPDX-License-Identifier: GPL-2.0-only */
/* Says which of a profile's members a file's events are, and adds a sample's steps to them. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/replay.h"

/*
 * On a hybrid CPU, --event may ask for all core PMUs' events as one, for one alone, or both. Any
 * may also be a part of wall.
 */
enum {
	JOINED,
	ALONE,
	AS_WALL,
	NR_WAYS
};

struct event_use {
	int members[NR_WAYS];	  /* or -1 */
	int own_samples[NR_WAYS]; /* their hidden members, once they are known to sample; or -1 */
	const char *pmu, *name;
	bool off_cpu, memory;
	bool told_scaled;
	const char *groups[2]; /* for its samples, by whether they are apart: the ids of sets */
};

/* Set the first three, and zero the rest. */
struct weigher {
	struct profile *profile;
	const struct strings *named; /* by --event */
	struct interner *texts;

	/* Of the file in hand. */
	struct event_use *uses;
	size_t nr_events;
	const char *events; /* the id of their set */
	uint64_t samples;   /* that the set has yet to hear of */
	const char *timed;  /* the name of the cycles that give its CPU time, or NULL */
	int time_member;
	struct numbers *last_times; /* of samples of those: by CPU, or else by thread */
	double speed;		    /* the most cycles in a nanosecond so far */
};

/* These give 0 or -ENOMEM. The first is for every sample, selected or not. */
int weigher__meet(struct weigher *weigher, const struct replay_record *record);
int weigher__add(struct weigher *weigher, const struct replay_record *record, size_t stack);
/* The id of the set of the record's group; NULL without memory. */
const char *weigher__group(struct weigher *weigher, const struct replay_record *record);
void weigher__end_file(struct weigher *weigher);
