/* SPDX-License-Identifier: GPL-2.0-only */
/* A fleet's database, named by clickhouse://HOST:PORT/DATABASE, and some way of reaching it. */
#pragma once

#include "analyze/fleet/reply.h"
#include "base/url.h"

#define FLEET_SCHEME "clickhouse"

/* Whether a source is meant as one, well formed or not. */
bool fleet__is_address(const char *text);
/* Fills in the usual port and database. url->path is the database. Gives usage errors. */
int fleet__parse_address(const char *text, struct url *url, struct error *err);
/* Whether a name can stand in SQL between backquotes, and in a URL, as it is. */
bool fleet__is_plain_name(const char *name);

struct fleet_link {
	struct url url;
	/* Sends a statement, and feeds the reply with what comes. */
	int (*run)(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
		   struct error *err);
	const void *context;
	unsigned int retries; /* of a read that lacks rows which a replica may be fetching */
};

/* They take three seconds. */
#define FLEET_RETRIES 6

/* Gives 0 only for a reply that is whole. */
int fleet__ask(const struct fleet_link *link, const struct buf *sql, struct fleet_reply *reply,
	       struct error *err);
/* For a SELECT on the fleet's tables: it reads every shard, and always from the same replica. */
int fleet__select(const struct fleet_link *link, struct buf *sql, struct fleet_reply *reply,
		  struct error *err);
/* Waits before the next try. False if there is none. */
bool fleet__await_replica(const struct fleet_link *link, unsigned int *tries);
