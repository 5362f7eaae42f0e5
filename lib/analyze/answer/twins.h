/* SPDX-License-Identifier: GPL-2.0-only */
/* Folders whose summaries hold some of the same files: a backup, a clone, a copy of a bucket. */
#pragma once

#include "analyze/answer/folders.h"

/* Makes holes in the plans, so that what several hold counts once, and what one holds is kept. */
int summed_folders__part_twins(struct summed_folders *folders, const struct query *query,
			       struct error *err);
