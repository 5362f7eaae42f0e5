/* SPDX-License-Identifier: GPL-2.0-only */
/* The summarizer's work, inside the sandbox. */
#pragma once

#include "analyze/summarizer/summarizer.h"
#include "store/unnamed_builds.h"

/*
 * Sums the sealed files that the history lacks, and ages it. dir is open on its folder. result is
 * kept true to the last commit. With anew, it only makes HISTORY_NEW_DATABASE, of all that is sound
 * in the database, and of the files for the rest.
 */
int history__update_from_files(const char *folder, int dir, bool anew,
			       const struct summarizer_options *options,
			       struct summarizer_result *result, struct unnamed_builds *unnamed,
			       struct error *err);
