/* SPDX-License-Identifier: GPL-2.0-only */
/* Conditions on the columns of parts and sums. Text from outside reaches SQL through here alone. */
#pragma once

#include "analyze/query/query.h"

/* A string literal in which only letters and digits stand for themselves. */
void sql__text(struct buf *sql, const char *text, size_t size);

/* Adds " AND ..." that means what filter__has() does, or nothing. A function's is on name. */
void sql__filter(struct buf *sql, const struct filter *filter, enum dimension_id id);
