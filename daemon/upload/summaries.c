// SPDX-License-Identifier: GPL-2.0-only
#include "upload/summaries.h"

#include <string.h>

#include "analyze/history/cursor.h"
#include "base/io.h"
#include "common/log.h"

/* One session's history, open, with its cursor. */
struct visit {
	char folder[PATH_MAX];
	struct history *history;
	struct history_cursor cursor;
};

static void visit__end(struct visit *visit)
{
	history__close(visit->history);
}

#define autovisit __attribute__((cleanup(visit__end)))

/* Counts the item's minutes, which are 0 if there is no history. */
static int visit__begin(struct visit *visit, const struct destination *to, struct upload_item *item,
			struct error *err)
{
	int ret;

	history_cursor__load(&visit->cursor,
			     io__join(visit->folder, to->backlog.state_dir, item->path), to->name);
	item->minutes = 0;
	ret = history__open(visit->folder, false, &visit->history, err);
	if (ret)
		return ret == -ENOENT || ret == -ENOTDIR ? 0 : ret;
	return history_cursor__check(&visit->cursor, visit->history, err) ?:
		       history__backlog(visit->history, &visit->cursor, &item->minutes, err);
}

static int visit__save(const struct visit *visit, const struct destination *to, struct error *err)
{
	return destination__not_noted(
		to, history_cursor__save(&visit->cursor, visit->folder, to->name), err);
}

int summaries__open(struct destination *to, struct error *err)
{
	if (!json_is_object(json_object_get(to->report, "sessions")) &&
	    json_object_set_new(to->report, "sessions", json_object()))
		return error__oom(err);
	to->backlog.of_histories = true;
	return 0;
}

/* With all it deletes every cursor, and otherwise those of the sessions that have gone. */
static int forget_sessions(struct destination *to, bool all)
{
	json_t *sessions = json_object_get(to->report, "sessions"), *unused;
	const char *name;
	void *next;

	json_object_foreach_safe(sessions, next, name, unused)
	{
		const char *folder = PATH_IN(to->backlog.state_dir, name);
		bool gone = access(folder, F_OK) && errno == ENOENT;
		int ret = all || gone ? history_cursor__delete(folder, to->name) : 1;

		if (all && ret)
			return ret;
		if (!ret)
			json_object_del(sessions, name);
	}
	return 0;
}

/* A history that cannot be read stays in the backlog, and its try reports why. */
void summaries__count(struct destination *to)
{
	uint64_t minutes = 0;

	for (struct upload_queue *queue = to->backlog.queues; queue; queue = queue->next) {
		struct upload_item *item = queue->items;
		autovisit struct visit visit = { 0 };
		struct error ignored;

		if (item && TAKE(item->changed, false) &&
		    !visit__begin(&visit, to, item, &ignored) && !item->minutes)
			backlog__finish(&to->backlog, item, NULL);
		else if (item)
			minutes += item->minutes;
	}
	/* With nothing to send, an outage holds nothing up. */
	if (!minutes && to->greeted)
		to->outage = (struct error){ 0 };
	forget_sessions(to, false);
	destination__set_count(to, "backlog_minutes", minutes);
	destination__add_count(to, "sent_bytes", TAKE(to->http.sent, 0));
}

int summaries__set_place(struct destination *to, uint64_t place, struct error *err)
{
	uint64_t before = json__count(to->report, "place");

	/* It has to fit a JSON integer, and never be 0. */
	place = place >> 1 | 1;
	if (before && before != place) {
		log__print(LOG_INFO, NULL,
			   "%s: %s is a new store, and gets all the summaries that are left",
			   to->name, to->config->url_text);
		if (destination__not_noted(to, forget_sessions(to, true), err))
			return -err->code;
		watch__scan(&to->watch);
	}
	destination__set_count(to, "place", place);
	return 0;
}

static void note_loss(struct destination *to, const char *session, uint64_t minutes,
		      const char *why)
{
	if (!minutes)
		return;
	destination__add_count(to, "dropped_minutes", minutes);
	if (strcmp(why, json__string(to->report, "dropped_because")) != 0)
		log__print(LOG_WARNING, session, "%s: minutes are dropped: %s", to->name, why);
	json_object_set_new(to->report, "dropped_because", json__text(why));
}

/* What may have arrived under one of the host's names goes again under that, to count once. */
static const json_t *choose_name(struct destination *to, const char *session,
				 const struct history_cursor *cursor, bool again)
{
	json_t *sessions = json_object_get(to->report, "sessions");
	const json_t *known = json_object_get(sessions, session);
	autojson json_t *host = json__text(to->host);
	bool same_history = json__count(known, "identity") == (cursor->identity & INT64_MAX);

	if (!same_history || (!again && !json_equal(json_object_get(known, "host"), host)))
		json_object_set_new(sessions, session,
				    json_pack("{sO sI sI}", "host", host, "identity",
					      (json_int_t)(cursor->identity & INT64_MAX), "after",
					      (json_int_t)cursor->sent));
	return json_object_get(sessions, session);
}

static int send_parts(struct destination *to, struct upload_item *item, const struct visit *visit,
		      const struct history_parts *parts, bool again, struct error *err)
{
	const char *session = item->path;
	const json_t *name = choose_name(to, session, &visit->cursor, again);
	struct delivery delivery = { json__string(name, "host"),
				     session,
				     visit->history,
				     parts,
				     visit->cursor.identity,
				     (int64_t)json__count(name, "after"),
				     &item->queue->unfinished,
				     .floor = visit->cursor.floor };
	uint64_t minutes = 0;

	if (destination__not_noted(to, destination__write_report(to), err) ||
	    visit__save(visit, to, err) || (parts->count && to->type->deliver(to, &delivery, err)))
		return -err->code;
	for (size_t i = 0; i < parts->count; i++)
		minutes += parts->items[i].last - parts->items[i].first + 1;
	if (delivery.refusal.code)
		note_loss(to, session, minutes, delivery.refusal.cause);
	else
		destination__add_count(to, "sent_minutes", minutes - delivery.were_there);
	return 0;
}

static int send_batch(struct destination *to, struct upload_item *item, struct visit *visit,
		      struct error *err)
{
	struct history_cursor *cursor = &visit->cursor, before = visit->cursor;
	autoparts struct history_parts parts = { 0 };
	uint64_t skipped = 0;

	if (history__unsent(visit->history, cursor, to->type->batch,
			    to->type->can_ask ? 0 : cursor->floor, &parts, &skipped, err) ||
	    send_parts(to, item, visit, &parts, before.sending > before.sent, err))
		return -err->code;
	/* What had aged away before there was a cursor was never promised to this server. */
	if (before.sending)
		note_loss(to, item->path, skipped, "they left the history before they were sent");
	if (cursor->sending == cursor->sent)
		return database__damaged(&visit->history->database, "its last minute is missing",
					 err);
	history_cursor__advance(cursor, &parts);
	return visit__save(visit, to, err) ?:
		       history__backlog(visit->history, cursor, &item->minutes, err);
}

int summaries__send(struct destination *to, struct upload_item *item, struct error *err)
{
	autovisit struct visit visit = { 0 };

	if (visit__begin(&visit, to, item, err) ||
	    (item->minutes && send_batch(to, item, &visit, err)))
		return -err->code;
	item->failures = 0;
	backlog__set_refused(&to->backlog, item, false);
	if (!item->minutes)
		backlog__finish(&to->backlog, item, NULL);
	return 0;
}
