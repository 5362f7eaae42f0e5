/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a sample's addresses into the frames of a profile. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"
#include "query/replay.h"
#include "symbols/symbols.h"

/* Deeper stacks lose their outermost frames. */
#define MAX_STACK_DEPTH 8192

struct framer;

/* Frames are added to the profile, and their strings to texts. NULL without memory. */
struct framer *framer__new(struct profile *profile, struct interner *texts,
			   struct symbols *symbols);
void framer__free(struct framer *framer);

/* Writes a sample's frames, the leaf first. Gives how many, at least one, or -ENOMEM. */
int framer__stack(struct framer *framer, const struct replay_record *record, bool leaf_only,
		  uint32_t frames[MAX_STACK_DEPTH]);
