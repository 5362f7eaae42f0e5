/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns parts of one history into rows, in which every id is the hash of what it stands for. */
#pragma once

#include "analyze/fleet/schema.h"
#include "analyze/history/history.h"
#include "base/intern.h"

struct batched_part {
	struct history_part part;
	bool alone;	  /* its finer parts are not sent */
	uint64_t summary; /* random, and in each of its rows of sums */
	uint64_t nr_rows;
	uint64_t id; /* the server's name for one whole copy of those rows; or 0 */
	bool listed; /* the server shows its rows of parts */
	struct buf members;
	struct buf claims; /* one for each of those rows */
	uint64_t nr_members, width, lost;
};

/* Zero but for the first six. */
struct fleet_batch {
	struct fleet_link link;
	struct history *history;
	const char *host, *session;
	int64_t identity;
	struct interner *sent; /* the entries that the server's dictionaries have, with these */

	struct buf rows[FLEET_META];
	struct batched_part *parts;
	size_t nr_parts;
	struct sums functions, paths; /* the history's ids to the fleet's */
};

#define autobatch __attribute__((cleanup(fleet_batch__release)))

/*
 * Gives 1 if the server has the samples of a part in a form in which they would count again: as the
 * minutes of what has aged since, or from before a floor.
 */
int fleet_batch__was_sent(struct fleet_batch *batch, const struct history_part *part,
			  uint64_t floor, struct error *err);
/* Fills all tables but parts. */
int fleet_batch__add(struct fleet_batch *batch, const struct history_part *part, bool alone,
		     struct error *err);
/*
 * Reads back sums or parts, once the server has taken them. After the sums it fills parts, with the
 * ids that the server has given.
 */
int fleet_batch__confirm(struct fleet_batch *batch, enum fleet_table table, struct error *err);
void fleet_batch__release(struct fleet_batch *batch);
