/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a sample's addresses into the frames of a profile, and judges whether they are all there.
 */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/replay.h"
#include "code/symbols/symbols.h"

struct framer;
struct shared_symbols;

/* Frames are added to the profile. flags are enum profile_flag. NULL without memory. */
struct framer *framer__new(struct profile *profile, struct shared_symbols *symbols,
			   unsigned int flags);
void framer__free(struct framer *framer);

/*
 * Writes a sample's frames, the leaf first, and last CUT_MARK_NAME if the stack was cut. Gives how
 * many, at least one, or -ENOMEM.
 */
int framer__stack(struct framer *framer, const struct replay_record *record, bool leaf_only,
		  uint32_t frames[MAX_STACK_DEPTH]);
/* Counts in the profile's quality whether that sample had a name and a whole stack. */
int framer__count(struct framer *framer, const struct replay_record *record);

/* The programs and libraries that had no lines to give. */
const struct strings *framer__without_lines(const struct framer *framer);
