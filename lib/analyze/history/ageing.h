/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a history within a size. It goes by size alone, so no setting of the clock costs data. */
#pragma once

#include "analyze/history/cursor.h"

/*
 * Gives up, in this order: detail of old stacks, old minutes and hours for their parents, and the
 * oldest days. The newest day always stays. What the cursors are about to pass keeps its
 * resolution.
 */
int history__age(struct history *history, uint64_t keep_size, const struct history_cursor *cursors,
		 size_t nr_cursors, struct error *err);

/* Says which aims the size has made it fall short of, if any. */
int history__shortfall(struct history *history, uint64_t keep_size, struct buf *text,
		       struct error *err);
