/* SPDX-License-Identifier: GPL-2.0-only */
/* Bounds a summary: folds its rare stacks into shorter ones, and its rare keys into fewer. */
#pragma once

#include "analyze/history/dictionary.h"
#include "analyze/history/summary.h"

/* Stacks that are in no summary yet. Zero is an empty list. */
struct loose_stacks {
	struct loose_stack *items;
	size_t count;
	struct buf steps, values;
};

#define autoloose __attribute__((cleanup(loose_stacks__release)))

/* frames are functions, the leaf first. Gives 0 or -ENOMEM. */
int loose_stacks__add(struct loose_stacks *stacks, uint32_t key, const uint32_t *frames,
		      size_t depth, const uint64_t *values, size_t width);
void loose_stacks__release(struct loose_stacks *stacks);

/*
 * Makes TABLE_STACKS anew from what it has and from loose, whose samples TABLE_OWN has already, and
 * which this uses up. It keeps about limit stacks, besides those of one frame: the heaviest by
 * their shares of the samples and of every member.
 */
int summary__fold(struct summary *summary, struct dictionary *dictionary,
		  struct loose_stacks *loose, size_t limit, struct error *err);

/* The lightest keys beyond MAX_SUMMARY_KEYS give up their comm, cgroup or labels: see key.h. */
int summary__fold_keys(struct summary *summary, struct dictionary *dictionary, struct error *err);
