/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that a history has summed, noted in the transaction that adds their sums. */
#pragma once

#include "analyze/history/history.h"
#include "store/names.h"

/* One file, or several whose sequence numbers follow one another and which are all gone. */
struct file_run {
	struct file_name first, last;
	struct range span;
};

/* Files that are less apart were recorded without a break. */
#define FILE_SEAM SEC

/*
 * Two recordings that began in one second have the same names, but not the same times. Either end
 * will do: the next file may move a file's end, and an earlier snapshot a snapshot's start.
 */
static inline bool file_run__begins_as(const struct file_run *a, const struct file_run *b)
{
	return !names__compare(&a->first, &b->first) &&
	       (a->span.since == b->span.since || a->span.until == b->span.until);
}

/* Gives 1 if it has, 0 if not, or a negative errno. Open or sealed makes no difference. */
int history__has_file(struct history *history, const struct file_name *name, struct error *err);
int history__note_files(struct history *history, const struct file_run *run, struct error *err);
/* Those before a name, or with NULL all of them, by name, in a new array. */
int history__files(struct history *history, const struct file_name *before, struct file_run **runs,
		   size_t *count, struct error *err);
/*
 * Its identities, and every origin that its files have had, as in struct chosen_file: histories
 * that share none of these share no file. They are appended as uint64_t.
 */
int history__origins(struct history *history, struct buf *origins, struct error *err);
/* Sets SETTING_IDENTITY or SETTING_ORIGIN, and keeps the value that it had among those. */
int history__set_origin(struct history *history, enum history_setting setting, int64_t value,
			struct error *err);
/* Keeps the names before this one as runs. Their files are gone, but may yet be copied back. */
int history__compact_files(struct history *history, const struct file_name *before,
			   struct error *err);
