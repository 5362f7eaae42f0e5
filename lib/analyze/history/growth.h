/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds to a history, and rolls its minutes up into hours and its hours into days. */
#pragma once

#include "analyze/history/history.h"

/* Adds to a minute, which is left open, a summary with the stacks in loose. It changes both. */
int history__add(struct history *history, uint64_t start, struct summary *summary,
		 struct loose_stacks *loose, struct error *err);

/* Closes every open minute but the one that holds a moment, and rolls up what is complete. */
int history__close_minutes(struct history *history, uint64_t still_open, struct error *err);

/* Gives a resolution's parts their parents. With all, also the newest, of which more may come. */
int history__roll_up(struct history *history, enum resolution resolution, bool all,
		     struct error *err);

/* Sums parts into one, folds that as far as it is thinned, and stores it. */
int history__store_sum(struct history *history, const struct history_part *parts, size_t count,
		       struct history_part *sum, struct error *err);
