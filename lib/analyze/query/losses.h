/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads ahead through the files that have losses, to tell which time each loss belongs to. */
#pragma once

#include "analyze/query/chosen_file.h"
#include "analyze/query/query.h"

/* Fills in the files' spreads. Those of one series must be together, and in their order. */
int losses__spread(struct chosen_file *files, size_t count, const struct query *query,
		   struct error *err);

/* Whether a record books lost samples. In our files, a LOST record is for the side band. */
static inline bool losses__is_loss(const struct chosen_file *file, const struct record *record)
{
	return record->type == (file->ours ? PERF_RECORD_LOST_SAMPLES : PERF_RECORD_LOST);
}
