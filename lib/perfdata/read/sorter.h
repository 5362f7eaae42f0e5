/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds records back until a round shows that no earlier one can follow. */
#pragma once

#include "perfdata/record.h"

struct sorter {
	size_t window; /* the most bytes to hold; past it the older half goes out */
	struct buf bytes, spare;
	struct buf entries;
	size_t next, nr_due; /* the entries that are going out */
	bool unsorted;
	uint64_t newest, newest_of_last_round, last_out;
	uint64_t nr_late; /* records that went out after a later one */
};

void sorter__release(struct sorter *sorter);

/* These three may be called only when sorter__pop() has nothing to give. */

/* Copies a record in. Returns 0 or -ENOMEM. */
int sorter__push(struct sorter *sorter, const struct record *record);
void sorter__end_round(struct sorter *sorter);
void sorter__end(struct sorter *sorter);

/* Gives the oldest record that is due, which lasts until the next call. */
bool sorter__pop(struct sorter *sorter, struct record *record);
