/* SPDX-License-Identifier: GPL-2.0-only */
/* Which stack has brought in each sampled page, with all that it takes to name the stack later. */
#pragma once

#include "base/numbers.h"
#include "record/stream/stream.h"

/* Beyond so many stacks, a new one keeps only its innermost frame. */
#define MAX_WHOLE_HOLDINGS 16384

/*
 * A process as its stacks knew it, which outlasts its exit or an munmap. It has only the maps that
 * they need. A stack in other code at the same addresses gets a new one.
 */
struct owner {
	struct process process; /* its hh is for the latest of each pid */
	struct owner *prev, *next;
	struct holding *holdings;
	bool is_latest;
	bool has_changed;
	bool is_victim;
	uint64_t leaves_at; /* by CLOCK_MONOTONIC; or 0 if nothing is leaving */
};

/* Counts are of sampled pages. */
struct holding {
	UT_hash_handle hh;
	struct holding *prev, *next;
	uint64_t number;
	uint32_t held, written;
	uint32_t allocated; /* and not yet written */
	uint32_t leaving;   /* they are free, but still among those held */
	uint32_t moved;	    /* they are held, but we no longer know where */
	/* The rest is the key. */
	struct owner *owner;
	uint64_t cgroup;
	int64_t tid;
	char comm[COMM_SIZE];
	uint64_t chain[]; /* its length first */
};

/* It starts zeroed. */
struct holdings {
	struct owner *owners;
	struct process *latest;
	struct holding *by_stack;
	uint64_t last_number;
	bool has_cut_stacks;
	struct page_run *pages;
	struct buf key, chain;
};

void holdings__release(struct holdings *holdings);

/* Finds or adds that of a sample whose maps have been identified. NULL without memory. */
struct holding *holdings__get(struct holdings *holdings, struct tasks *tasks,
			      const struct stream_sample *sample);
/* It must have no pages. Its owner goes with the last. */
void holdings__remove(struct holdings *holdings, struct holding *holding);

/* Where a sampled page's holding is noted. NULL without memory, or without add for nowhere. */
struct holding **holdings__page(struct holdings *holdings, uint64_t page, bool add);
void holdings__forget_pages(struct holdings *holdings);
