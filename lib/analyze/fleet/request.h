/* SPDX-License-Identifier: GPL-2.0-only */
/* ClickHouse's HTTP interface. Errors are those of fleet__explain(). */
#pragma once

#include "system/http/client.h"

/* With no target, the call's body is a statement. */
int fleet__post(struct http_client *client, struct http_call *call, struct error *err);
/* Once it has succeeded the rows, which are RowBinary, are on their shard. See fleet_meta too. */
int fleet__post_rows(struct http_client *client, const char *insert, const struct buf *rows,
		     bool may_defer, struct error *err);
