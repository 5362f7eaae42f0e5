/* SPDX-License-Identifier: GPL-2.0-only */
/* Fetches from a fleet's dictionaries the entries that an answer refers to. */
#pragma once

#include "analyze/fleet/question.h"
#include "base/intern.h"

/* Ids of one table, numbered from 0 as they come. Zero is none. */
struct wanted_entries {
	struct interner numbers;
	uint64_t *ids;
	size_t count;
};

/* Gives the id's number, or -ENOMEM. */
int wanted_entries__add(struct wanted_entries *wanted, uint64_t id);
void wanted_entries__release(struct wanted_entries *wanted);

/* Reads the columns of an entry that follow its id. */
typedef int entry_reader(void *context, size_t number, struct fleet_row *row, struct error *err);

/* Calls read once for each of those from the first on. It is an error if the server lacks one. */
int fleet__fetch_entries(const struct fleet_question *question, enum fleet_table table,
			 const struct wanted_entries *wanted, size_t first, entry_reader *read,
			 void *context, struct error *err);
