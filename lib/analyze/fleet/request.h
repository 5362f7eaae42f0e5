/* SPDX-License-Identifier: GPL-2.0-only */
/* ClickHouse's HTTP interface. Errors are those of fleet__explain(). */
#pragma once

#include "system/http/post.h"

/* post has the statement as its data, and perhaps its hooks. */
int fleet__post_statement(struct poster *poster, struct post *post, struct error *err);
/* Once it has succeeded the rows, which are RowBinary, are on their shard. See fleet_meta too. */
int fleet__post_rows(struct poster *poster, const char *insert, const struct buf *rows,
		     bool may_defer, struct error *err);
