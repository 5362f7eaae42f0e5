/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * memory-held is a level, which adds up over sessions and never over time. Each source gives a
 * census for the end of each slot, and profile__settle_levels() keeps each session's last.
 */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/replay.h"
#include "analyze/query/selection.h"

/* What has to be known wherever such figures are shown. */
#define MEMORY_CAVEAT                                                                         \
	"a page counts for the code that touched it first, and reuse within an allocator or " \
	"a garbage-collected heap is not seen"

static inline bool member__is_level(const struct profile_member *member)
{
	return !strcmp(member->name, HELD_EVENT);
}

static inline bool member__is_bytes(const struct profile_member *member)
{
	return !strcmp(member->unit, "bytes");
}

/* Whether a stack counts for the whole range, which a level of an earlier slot does not. */
static inline bool profile__in_whole(const struct profile *profile, const struct profile_key *key)
{
	return !key->census || key->slot == profile->level_slot;
}

/* For one without stacks: that is an answer, as it was asked for a level. */
static inline bool profile__holds_nothing(const struct profile *profile)
{
	return profile->nr_members && member__is_level(profile->members);
}

uint64_t census__folder(const char *path, size_t length);
/* Gives the value for its stacks' keys, or 0 without memory. */
uint64_t profile__add_census(struct profile *profile, struct census census);
/* Comes once, when all parts have been merged. Gives 0 or -ENOMEM. */
int profile__settle_levels(struct profile *profile);
/* Writes what a reader of memory's figures must know. False if the profile has none. */
bool profile__explain_memory(const struct profile *profile, struct buf *text);
/* How much of the kernel's own figure the level stands for, or NAN. */
double profile__explained_share(const struct profile *profile);

/* One of a profile's kills, whose text is "TIME PID COMM". */
struct kill {
	uint64_t time;
	int pid;
	const char *comm;
};

struct kill kill__read(const char *text);

/* Follows the level through one file. Set the first two, and zero the rest. */
struct level_reader {
	struct profile *profile;
	const struct selection *selection;

	struct numbers *places; /* in stacks, from 1, by the file's numbers */
	struct stated_stack *stacks;
	size_t nr_stacks;
	struct interner frames;
	bool is_whole; /* every stack has been stated */
	uint64_t explained, figure;
	uint64_t done_until; /* the slots before this have their censuses */
	uint64_t last_time;
};

/* These give 0 or -ENOMEM. The first is for every record that has a note, before the second. */
int level_reader__take(struct level_reader *reader, const struct replay_record *record);
int level_reader__state(struct level_reader *reader, const struct held_note *note,
			const struct profile_key *key, const uint32_t *frames, uint32_t depth);
int level_reader__end_file(struct level_reader *reader, const struct replay_file *file);
void level_reader__release(struct level_reader *reader);
