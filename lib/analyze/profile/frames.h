/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a sample's addresses into a profile's frames, and judges whether they are all there. */
#pragma once

#include "analyze/profile/sites.h"
#include "code/symbols/saved_stack.h"

/* Zero but for its sites. */
struct framer {
	struct sites sites;
	struct unwound_stack unwound;
	uint32_t mark; /* its frame, counted from 1 */

	/* Of the sample in hand. */
	const struct sample *sample;
	const struct perf_event_attr *attr;
	uint64_t context;
	size_t user;	  /* where the user's part of its chain begins, or the chain's length */
	uint32_t *frames; /* NULL once no more are wanted */
	uint32_t depth;
	uint32_t outer; /* the last frame that is not inlined */
	bool at_leaf;	/* no address of the chain has been taken */
	enum name_gap gap;
	enum stack_cut cut;
};

/*
 * Writes a sample's frames, the leaf first, and last CUT_MARK_NAME if the stack was cut. Gives how
 * many, at least one, or -ENOMEM.
 */
int framer__stack(struct framer *framer, const struct replay_record *record, bool leaf_only,
		  uint32_t frames[MAX_STACK_DEPTH]);
/* Counts in the profile's quality whether that sample had a name and a whole stack. */
int framer__count(struct framer *framer, const struct replay_record *record);
