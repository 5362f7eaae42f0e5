/* SPDX-License-Identifier: GPL-2.0-only */
/* Conditions on the columns of parts and sums. Text from outside reaches SQL through here alone. */
#pragma once

#include "analyze/query/query.h"

/* A string literal in which only letters and digits stand for themselves. */
void sql__text(struct buf *sql, const char *text, size_t size);

/* Each adds " AND ...", or nothing, and means what its like in query/query.h does. */
void sql__hosts(struct buf *sql, const struct filter *filter);
/* By comm, cgroup and labels. */
void sql__keys(struct buf *sql, const struct filter *filter);

/* A condition on name that every function meets which one of the globs matches, and maybe more. */
void sql__functions(struct buf *sql, const struct filter *filter);
