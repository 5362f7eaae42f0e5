/* SPDX-License-Identifier: GPL-2.0-only */
/* ClickHouse's HTTP interface. Errors are those of fleet__explain(). */
#pragma once

#include "system/http/client.h"

/* call has the statement as its body, and perhaps its hooks. */
int fleet__post_statement(struct http_client *client, struct http_call *call, struct error *err);
/* Once it has succeeded the rows, which are RowBinary, are on their shard. See fleet_meta too. */
int fleet__post_rows(struct http_client *client, const char *insert, const struct buf *rows,
		     bool may_defer, struct error *err);
