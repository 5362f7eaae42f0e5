/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies all that is sound of a folder's summaries into a new history. */
#pragma once

#include "analyze/history/history.h"
#include "analyze/query/query.h"

/* As a step, it asks for every part. */
#define EVERY_PART 1

/*
 * Of the parts that have a parent, only those are copied that a range and a step call for. Appends
 * to holes the time whose sums may be lost, which the files have to fill; it is NULL if all has
 * been found sound.
 */
int history__salvage(struct history *empty, const char *folder, struct range range, uint64_t step,
		     struct ranges *holes, struct error *err);

/* Gives a notice if a flipped bit has been put right since it was opened. */
void history__tell_mended(const struct history *history, const struct observer *observer);

/* The time within which damage has taken sums for good, or an empty range. */
int history__lost(struct history *history, struct range *lost, struct error *err);
