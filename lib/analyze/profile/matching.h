/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What counts as one function: a stable name, in a program or library that may have moved from one
 * path to another. docs/analysis.md has the rule.
 */
#pragma once

#include "analyze/profile/profile.h"
#include "base/buf.h"
#include "code/symbols/symbols.h"

/*
 * Gives each such binary one path in a profile, or in a before and an after, and lists that in the
 * last one's matches. Two profiles then share strings and must be freed together, and a process
 * that is named after such a binary has one name in both. Gives 0 or -ENOMEM.
 */
int matching__unify(struct profile *const *sides, size_t nr_sides, const struct symbols *symbols);

/* Appends what stays of a path from one version to the next. */
void matching__without_versions(const char *path, struct buf *out);
