/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns stacks into the tables of a summary. */
#pragma once

#include "analyze/history/fold.h"
#include "analyze/history/key.h"

/* Knows the functions by their numbers in the caller's own list. Zero but for the dictionary. */
struct stack_tally {
	struct dictionary *dictionary;
	struct tallied_function *functions;
	size_t nr_functions;
	struct tallied_name *names;
	uint64_t nr_stacks;
	struct buf ids;
};

/* Adds the next function of the caller's list. Equal ones may come more than once. */
int stack_tally__learn(struct stack_tally *tally, const struct stored_function *function,
		       struct error *err);
/* frames are numbers in that list, the leaf first. values are as wide as the block. */
int stack_tally__add(struct stack_tally *tally, struct summary_block *block,
		     struct loose_stacks *loose, const uint32_t *frames, size_t depth,
		     const uint64_t *values, struct error *err);
void stack_tally__release(struct stack_tally *tally);

/* Adds to a summary's count whose name is these fields, or is one field with this text. */
int summary__count(struct summary *summary, struct dictionary *dictionary, const struct buf *fields,
		   uint64_t count, struct error *err);
int summary__count_field(struct summary *summary, struct dictionary *dictionary,
			 enum key_field field, const char *text, uint64_t count, struct error *err);
