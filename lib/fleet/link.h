/* SPDX-License-Identifier: GPL-2.0-only */
/* A fleet's database, and some way of reaching it. */
#pragma once

#include "base/url.h"
#include "fleet/reply.h"

struct fleet_link {
	struct url url;
	/* Sends a statement, and feeds the reply with what comes. */
	int (*run)(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
		   struct error *err);
	const void *context;
};

/* Gives 0 only for a reply that is whole. */
static inline int fleet__ask(const struct fleet_link *link, const struct buf *sql,
			     struct fleet_reply *reply, struct error *err)
{
	int ret = sql->failed ? error__oom(err) : link->run(link, (char *)sql->data, reply, err);

	/* A server may give its reason and then hang up. */
	if (!ret || (ret == -ECOMM && *reply->last_words))
		ret = fleet_reply__finish(reply, AUTHORITY(&link->url), err) ?: ret;
	fleet_reply__release(reply);
	return ret;
}
