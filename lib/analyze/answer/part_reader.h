/* SPDX-License-Identifier: GPL-2.0-only */
/* Says what the keys, functions and counts of one history, or of a fleet, are in a profile. */
#pragma once

#include "analyze/answer/late_names.h"
#include "analyze/history/history.h"
#include "analyze/profile/columns.h"
#include "base/intern.h"

/* For query->max_functions: how heavy each of the profile's frames is. Zero is empty. */
struct frame_ranking {
	struct frame_rank *frames;
	size_t count;
	uint32_t other; /* the frame for those that are not kept */
};

struct gathering {
	struct profile *profile;
	const struct query *query;
	unsigned int flags; /* enum profile_flag */
	struct frame_ranking ranking;
	struct strings notices; /* the first few that the summaries kept */
	uint64_t folder;	/* whose summaries are being read, as a census has it */
	bool has_other;		/* some samples had lost their comm, cgroup or a label */
	struct late_names late;
	/*
	 * A sample counts once for a row, though several of its functions have since got that name.
	 * While this is set, the stacks are read only to take those repeats off the totals.
	 */
	bool finds_repeats;
};

static inline bool gathering__has_repeats(const struct gathering *gathering)
{
	return gathering->late.shared && gathering->flags & PROFILE_TOTALS;
}

/* Whether the question takes stacks, which may be folded, and not only the exact sums. */
static inline bool gathering__needs_stacks(const struct gathering *gathering)
{
	return !(gathering->flags & (PROFILE_LEAF_ONLY | PROFILE_TOTALS)) ||
	       gathering->query->filter.lists[DIM_FUNCTION].count || gathering->finds_repeats;
}

/* Where the sums go of all the keys that a question does not tell apart. */
struct key_group {
	struct profile_key key;	     /* but for its slot */
	const int *members;	     /* the profile's, for each weight of a row */
	struct column_source ranked; /* in its rows, the weight that the answer goes by */
	struct sums tables[NR_SUMMARY_TABLES];
};

struct part_reader {
	struct gathering *gathering;
	struct history *history; /* NULL for a fleet, whose frames are all filled in beforehand */
	/* Appends a stack's functions as uint32_t, at least one and the leaf first. */
	int (*read_stack)(struct part_reader *reader, uint32_t id, struct buf *out,
			  struct error *err);
	/* Gives the error for sums that do not fit together. */
	int (*refuse)(struct part_reader *reader, struct error *err);
	struct buf steps, stack, sorted;
	struct sums group_of_key; /* from 1; UINT64_MAX if the filter leaves it out */
	struct interner member_lists, group_names;
	struct key_group *groups;
	size_t nr_groups;
	uint32_t *frames;      /* by function: see below */
	uint8_t *fates;	       /* likewise: enum name_fate */
	struct sums of_frames; /* how many functions come to each, and how many of them late */
	int64_t last_function;
	struct sums counts_seen;
	int64_t origin;
	uint64_t census; /* of the slot in hand */
};

#define autopart_reader __attribute__((cleanup(part_reader__release)))

int part_reader__begin(struct part_reader *reader, struct gathering *gathering,
		       struct history *history, struct error *err);
void part_reader__release(struct part_reader *reader);

/* Finds or adds the group of a key's fields. Gives its number from 1, or 0 without memory. */
size_t part_reader__find_group(struct part_reader *reader, const char *text, size_t size);
/* group is NULL if the filter leaves the block out, and lasts until the next call. */
int part_reader__group(struct part_reader *reader, const struct summary_block *block,
		       struct key_group **group, struct error *err);

/* A function comes to a frame of the profile, counted from FIRST_FRAME, with this flag or not. */
#define FRAME_IS_EXCESS (UINT32_C(1) << 31)
enum {
	FRAME_UNKNOWN,
	FRAME_UNUSED, /* an excess that the question does not have */
	FIRST_FRAME
};

/* These two give 0 or -ENOMEM. */
int part_reader__expect_functions(struct part_reader *reader, uint32_t last);
int part_reader__learn(struct part_reader *reader, uint32_t id, struct stored_function function);
uint32_t part_reader__find_frame(struct part_reader *reader, uint32_t function, struct error *err);

/* FRAME_UNKNOWN on errors. */
static inline uint32_t part_reader__frame(struct part_reader *reader, uint32_t function,
					  struct error *err)
{
	if (function <= reader->last_function && reader->frames[function])
		return reader->frames[function];
	return part_reader__find_frame(reader, function, err);
}

/* What the name of a summary's count stands for; NR_QUALITY_COUNTS if it is something else. */
int quality_count__of(const char *name);
/*
 * Takes in any members, host, fallback or notice that a count names. Gives what it counts: as
 * above, or FIRST_SET_COUNT plus the place of one of the profile's sets; or -1.
 */
#define FIRST_SET_COUNT (NR_QUALITY_COUNTS + 1)
int gathering__take_name(struct gathering *gathering, const char *text, size_t size);

/*
 * Takes in a summary's members, hosts, fallbacks and notices, and gives its quality. Gives 1, or 0
 * if --host leaves all of it out.
 */
int part_reader__counts(struct part_reader *reader, const struct summary *summary,
			struct quality *quality, struct error *err);
