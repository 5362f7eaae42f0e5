/* SPDX-License-Identifier: GPL-2.0-only */
/* Bounds the unnamed functions of an old summary. */
#pragma once

#include "analyze/history/dictionary.h"
#include "analyze/history/summary.h"

/*
 * Keeps the heaviest so many, and those that its stacks have. The rest of each build become one
 * function, OTHER_NAME with the build as its place; or one place in a missing binary.
 */
int summary__thin_unnamed(struct summary *summary, struct dictionary *dictionary, size_t limit,
			  struct error *err);
