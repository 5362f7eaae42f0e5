/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells from the names in one folder which headers are worth reading for a range. */
#pragma once

#include "analyze/query/candidate.h"

/* files are the folder's named ones, in order. The first and the last have been examined. */
bool shortlist__applies(const struct candidate *files, size_t count);
/* For any file but the first. */
bool shortlist__has(const struct candidate *files, size_t count, size_t index,
		    const struct range *range);
