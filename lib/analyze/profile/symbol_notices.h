/* SPDX-License-Identifier: GPL-2.0-only */
/* Says what went wrong in the search for names. */
#pragma once

#include "analyze/query/query.h"
#include "code/symbols/symbols.h"

/* Fails if names may be missing because their temporary file could not be read. */
int symbols__check_read(const struct symbols *symbols, struct error *err);
/* Of those that follow the known ones; and only of these paths, unless that is NULL. */
int symbols__tell_problems(const struct symbols *symbols, size_t known, const struct strings *paths,
			   const struct observer *observer);
/* Whether a text is such a notice, and may be of one of these paths. */
bool symbol_notice__may_be_of(const char *text, const struct strings *paths);
void symbols__tell_fetch_error(const struct symbols *symbols, const struct observer *observer);
