/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts a profile into a history, minute by minute. */
#pragma once

#include "analyze/history/history.h"
#include "analyze/profile/profile.h"
#include "analyze/query/chosen_file.h"

/* All that summaries tell apart. */
#define SUMMARY_PROFILE_FLAGS \
	(PROFILE_STACKS | PROFILE_BY_STORED | PROFILE_PLACES | PROFILE_MAY_BE_EMPTY)

/*
 * The profile is of that file, with a step of one minute and those flags. Each minute keeps the
 * notices too.
 */
int history__add_profile(struct history *history, const struct profile *profile,
			 const struct chosen_file *file, const struct strings *notices,
			 struct error *err);
