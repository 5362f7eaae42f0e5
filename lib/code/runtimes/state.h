/* SPDX-License-Identifier: GPL-2.0-only */
/* What the two halves of runtimes.h share: passes.c has its passes, and runtimes.c its samples. */
#pragma once

#include "code/runtimes/questions.h"
#include "code/runtimes/runtimes.h"

#define EARLY_PASS (100 * MSEC)

/* What the inspector said of a sampled frame's key. */
struct cached_key {
	uint64_t key;
	struct name_answer name;
};

/* What the inspector said of one native frame. */
struct stepped_frame {
	uint64_t pc; /* 0 if it said nothing */
	struct unwind_frame caller;
	uint16_t result;
	uint16_t first_address, nr_addresses;
};

_Static_assert(MAX_CHUNKS *CHUNK_FUNCTIONS < UINT16_MAX, "a function's number must fit");

struct runtimes {
	struct runtime_processes processes;
	struct questions questions;
	struct functions functions;
	/* By a text of the inspector's, the number of its function plus one; or 0. */
	uint16_t *numbers;
	struct cached_key *keys; /* in pairs, the later used first */
	uint32_t epoch;		 /* of those two */
	bool awaits;		 /* the last sample that was no preview is held for an answer */
	bool takes_previews;
	uint64_t hurries_until;
	uint64_t clock_offset;
	uint64_t samples, unnamed_frames;

	/* For the sample at hand. */
	struct runtime_sample sample;
	struct runtime_process *process;
	bool lacks_answer, lacks_steps;
	size_t nr_stepped, nr_addresses, nr_unnamed;
	struct stepped_frame stepped[UNWIND_MAX_FRAMES];
	uint64_t addresses[UNWIND_MAX_FRAMES];
	struct unwound_stack spare;
};
