/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the files that hold the same recording, whatever their names and folders. */
#pragma once

#include "analyze/query/candidate.h"

/* Marks all but the best of each such set as copies, with a notice. Gives 0 or -ENOMEM. */
int copies__mark(struct candidate *candidates, size_t count, const struct observer *observer);
