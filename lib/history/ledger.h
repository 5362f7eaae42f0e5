/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that a history has summed, noted in the transaction that adds their sums. */
#pragma once

#include "history/history.h"
#include "store/names.h"

/* One file, or several whose sequence numbers follow one another and which are all gone. */
struct file_run {
	struct file_name first, last;
	struct range span;
};

/* Gives 1 if it has, 0 if not, or a negative errno. Open or sealed makes no difference. */
int history__has_file(struct history *history, const struct file_name *name, struct error *err);
int history__note_file(struct history *history, const struct file_name *name, struct range span,
		       struct error *err);
/* Those that have a part in a range, by name, in a new array. */
int history__files(struct history *history, struct range range, struct file_run **runs,
		   size_t *count, struct error *err);
/* Keeps the names before this one as runs. Their files are gone, but may yet be copied back. */
int history__compact_files(struct history *history, const struct file_name *before,
			   struct error *err);
