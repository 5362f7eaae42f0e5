/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a profile from raw files. flags are enum profile_flag. */
#pragma once

#include "analyze/profile/profile.h"
#include "analyze/query/selection.h"

/* Adds the files' samples to a profile that has the query's step, and does not finish it. */
int profile__read(struct profile *profile, const struct selection *selection, unsigned int flags,
		  struct error *err);
