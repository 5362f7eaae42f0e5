// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/link.h"

#include "base/clock.h"

/* Sequential consistency is for ClickHouse Cloud, where any server may get the next request. */
#define SETTINGS                                                                                   \
	" SETTINGS skip_unavailable_shards = 0, load_balancing = 'in_order', "                     \
	"fallback_to_stale_replicas_for_distributed_queries = 0, select_sequential_consistency = " \
	"1, "                                                                                      \
	"group_by_overflow_mode = 'throw', max_rows_to_group_by = 10000000"

int fleet__ask(const struct fleet_link *link, const struct buf *sql, struct fleet_reply *reply,
	       struct error *err)
{
	int ret = sql->failed ? error__oom(err) : link->run(link, (char *)sql->data, reply, err);

	/* A server may give its reason and then hang up. */
	if (!ret || (ret == -ECOMM && *reply->last_words))
		ret = fleet_reply__finish(reply, AUTHORITY(&link->url), err) ?: ret;
	buf__release(&reply->line);
	return ret;
}

/* A user with readonly = 1 may not ask for settings, and gets the server's own. */
int fleet__select(const struct fleet_link *link, struct buf *sql, struct fleet_reply *reply,
		  struct error *err)
{
	struct fleet_reply fresh = *reply;
	size_t plain = sql->size;
	int ret;

	buf__printf(sql, SETTINGS);
	ret = fleet__ask(link, sql, reply, err);
	if (!sql->failed)
		sql->data[sql->size = plain] = '\0';
	if (ret != -EROFS || reply->rows)
		return ret;
	*reply = fresh;
	return fleet__ask(link, sql, reply, err);
}

bool fleet__await_replica(const struct fleet_link *link, unsigned int *tries)
{
	struct timespec pause = clock__timespec(50 * MSEC << *tries);

	if ((*tries)++ >= link->retries)
		return false;
	nanosleep(&pause, NULL);
	return true;
}
