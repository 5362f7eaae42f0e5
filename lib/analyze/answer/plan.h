/* SPDX-License-Identifier: GPL-2.0-only */
/* Shares a range out between one folder's summaries and its files. */
#pragma once

#include "analyze/history/summed_files.h"

struct history_plan {
	/* These two are the caller's, and outlast a release. */
	struct ranges holes;  /* where the summaries are not used, and stand for no file */
	struct ranges shared; /* no part that can be split lies across the end of one */

	/*
	 * In this range the parts stand for the files that the history has summed. It is narrower
	 * than the one asked for where files fill in an edge, and wider where they are gone.
	 */
	struct range range;
	struct history_parts parts; /* by time */
	uint64_t least_step;	    /* if the step cuts through a part, a length that would not */

	struct file_run *summed;
	size_t nr_summed;

	/* In the range that was asked for: */
	struct range gone;    /* the hull of the time whose files are no longer there */
	uint64_t files_bytes; /* of those that are */
	uint64_t files_since; /* when the oldest file that is there begins; 0 if there is none */
};

/* step is 0, or the length of the slots that no part may straddle. */
int history_plan__make(struct history_plan *plan, struct history *history, const char *folder,
		       struct range asked, uint64_t step, struct error *err);
/* The run that holds a name, or NULL. */
const struct file_run *history_plan__find_file(const struct history_plan *plan,
					       const struct file_name *name);
/* How many summed files have a part in a range. It is pro rata for a run that has only some. */
uint64_t history_plan__count_files(const struct history_plan *plan, struct range range);
void history_plan__release(struct history_plan *plan);
