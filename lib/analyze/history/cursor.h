/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a sender: each sample of a history once, in parts that never change their sums.
 *
 *	history_cursor__load(&cursor, folder, "clickhouse");
 *	history__open(folder, false, &history, err);
 *	history_cursor__check(&cursor, history, err);
 *	history__unsent(history, &cursor, 60, cursor.floor, &parts, &skipped, err);
 *	history_cursor__save(...), and send the parts, each named by its mark and its minute;
 *	history_cursor__advance(&cursor, &parts), and history_cursor__save(...).
 *
 * Saving before the parts are sent makes ageing spare them, and makes the same ones come again
 * after a crash. A minute can come in several parts, which add up. One that aged before it was sent
 * comes within its hour or its day.
 */
#pragma once

#include "analyze/history/history.h"

/* Zero is a cursor before everything. */
struct history_cursor {
	int64_t identity; /* of the database */
	int64_t sent;	  /* every part up to this serial has arrived */
	int64_t sending;  /* those up to this one may have */
	int64_t until;	  /* the end of the last part that has arrived */
	int64_t floor; /* parts that end by then were sent from another database, or copy of it */
};

/* In STATE/.upload/history/SESSION/NAME, for the folder STATE/SESSION. If none, false and zero. */
bool history_cursor__load(struct history_cursor *cursor, const char *folder, const char *name);
/* These two give 0 or a negative errno. */
int history_cursor__save(const struct history_cursor *cursor, const char *folder, const char *name);
int history_cursor__delete(const char *folder, const char *name);
/* All of a folder's, in a new array. Gives 0 or -ENOMEM. */
int history_cursors__load(const char *folder, struct history_cursor **cursors, size_t *count);

/*
 * What names a part's samples in any history that has them: a minute has the mark of the first file
 * in it, and a coarser part the sum of its minutes'. Minutes of format 2 have 0.
 */
int history__mark(struct history *history, const struct history_part *part, uint64_t *mark,
		  struct error *err);

/* Begins anew if the cursor is not of this history: it was made anew, or put back from a copy. */
int history_cursor__check(struct history_cursor *cursor, struct history *history,
			  struct error *err);
/*
 * Appends the next parts, at most limit unless more were being sent, and notes them in the cursor.
 * It passes over those that end by floor.
 * Adds to skipped the count of minutes that have left the history unsent.
 */
int history__unsent(struct history *history, struct history_cursor *cursor, size_t limit,
		    uint64_t floor, struct history_parts *parts, uint64_t *skipped,
		    struct error *err);
void history_cursor__advance(struct history_cursor *cursor, const struct history_parts *parts);
/* How many minutes, with their late additions, are still to go. */
int history__backlog(struct history *history, const struct history_cursor *cursor, uint64_t *count,
		     struct error *err);
