// SPDX-License-Identifier: GPL-2.0-only
/* The destination that puts summaries in a fleet's tables. */
#include "analyze/fleet/batch.h"
#include "analyze/fleet/request.h"
#include "upload/summaries.h"

#define PARTS_A_BATCH 15
/* The server lets an entry expire FLEET_SLACK_DAYS after the sums that came with it. */
#define ENTRIES_LAST (86400 * SEC)
#define MOST_ENTRIES 500000

static struct {
	struct fleet_meta meta;
	struct interner sent;
	uint64_t forget_at; /* CLOCK_BOOTTIME */
} clickhouse;

struct direct_reply {
	struct fleet_reply *reply;
	struct error err;
};

static bool feed(void *context, const void *data, size_t size)
{
	struct direct_reply *direct = context;

	return !fleet_reply__feed(direct->reply, data, size, &direct->err) &&
	       direct->reply->state != REPLY_SPOILED;
}

static int run_directly(const struct fleet_link *link, const char *sql, struct fleet_reply *reply,
			struct error *err)
{
	struct direct_reply direct = { reply, { 0 } };
	struct http_call call = { .body = { sql, .size = strlen(sql) },
				  .take = feed,
				  .context = &direct };
	int ret = fleet__post((struct http_client *)link->context, &call, err);

	return direct.err.code ? -(*err = direct.err).code : ret;
}

static struct fleet_link link_to(struct destination *to)
{
	return (struct fleet_link){ to->config->url, run_directly, &to->http, FLEET_RETRIES };
}

static void forget(void)
{
	interner__release(&clickhouse.sent);
	clickhouse.sent = (struct interner){ 0 };
	clickhouse.forget_at = clock__now(CLOCK_BOOTTIME) + ENTRIES_LAST;
}

static int greet(struct destination *to, struct error *err)
{
	struct fleet_link link = link_to(to);
	struct fleet_meta meta;

	if (fleet__read_meta(&link, &meta, err))
		return -err->code;
	if (TAKE(clickhouse.meta, meta).identity != meta.identity ||
	    clock__now(CLOCK_BOOTTIME) >= clickhouse.forget_at ||
	    clickhouse.sent.count > MOST_ENTRIES)
		forget();
	return summaries__set_place(to, meta.identity, err);
}

/* An hour makes long ranges quick. It is summed when the next minute closes, and goes with that. */
static int add_hour_before(struct fleet_batch *batch, const struct delivery *delivery,
			   const struct history_part *minute, struct error *err)
{
	autoparts struct history_parts found = { 0 };
	const struct history_part *hour;

	if (history__parts_from(delivery->history, RESOLUTION_HOUR, minute->first - 1, 1, &found,
				err))
		return -err->code;
	hour = found.items;
	if (!found.count || hour->last != minute->first - 1 || !hour->has_children ||
	    hour->first <= delivery->named_after || hour->extent.since < delivery->floor)
		return 0;
	return fleet_batch__add(batch, hour, false, err);
}

static int fill(struct fleet_batch *batch, struct delivery *delivery, struct error *err)
{
	for (size_t i = 0; i < delivery->parts->count; i++) {
		const struct history_part *part = &delivery->parts->items[i];
		int ret = fleet_batch__was_sent(batch, part, delivery->floor, err);

		if (ret > 0)
			delivery->were_there += part->last - part->first + 1;
		else if (ret || add_hour_before(batch, delivery, part, err) ||
			 fleet_batch__add(batch, part, true, err))
			return -err->code;
	}
	return 0;
}

static int post_batch(struct fleet_batch *batch, struct http_client *client, struct error *err)
{
	int ret = 0;

	for (enum fleet_table table = 0; !ret && table <= FLEET_PARTS; table++) {
		const struct buf *rows = &batch->rows[table];
		autobuf struct buf insert = { 0 };

		if (!rows->size && !rows->failed)
			continue;
		fleet__write_insert(&insert, batch->link.url.path, table);
		ret = insert.failed ? error__oom(err) :
				      fleet__post_rows(client, (char *)insert.data, rows,
						       clickhouse.meta.may_defer, err);
		if (!ret && table >= FLEET_SUMS)
			ret = fleet_batch__confirm(batch, table, err);
	}
	/* Whatever the server says, it says to every session. */
	return ret ? -(err->code = ECOMM) : 0;
}

static int deliver(struct destination *to, struct delivery *delivery, struct error *err)
{
	autobatch struct fleet_batch batch = { link_to(to),	   delivery->history,
					       delivery->host,	   delivery->session,
					       delivery->identity, .sent = &clickhouse.sent };
	int ret = fill(&batch, delivery, err) ?: post_batch(&batch, &to->http, err);

	if (ret)
		forget();
	return ret;
}

const struct destination_type clickhouse_destination = { summaries__open, summaries__count,
							 greet,		  summaries__send,
							 deliver,	  .batch = PARTS_A_BATCH,
							 .can_ask = true };
