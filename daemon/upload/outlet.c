// SPDX-License-Identifier: GPL-2.0-only
#include "upload/outlet.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/utsname.h>

#include "analyze/history/cursor.h"
#include "analyze/history/packing.h"
#include "base/io.h"
#include "common/log.h"
#include "config/login_file.h"
#include "supervisor/outlet_status.h"
#include "upload/backoff.h"
#include "upload/histories.h"

struct outlet {
	const struct outlet_type *type;
	const struct outlet_config *config;
	const char *name;
	char host[URL_HOST_MAX + 1];
	void *state;
	struct poster poster;
	struct histories histories;
	bool greeted;

	struct error error, logged; /* a code of 0 is none */
	char report_path[PATH_MAX];
	json_t *report, *written;
};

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

static void set_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)(value & INT64_MAX)));
}

static void add_count(struct outlet *outlet, const char *key, uint64_t more)
{
	set_count(outlet->report, key, json__count(outlet->report, key) + more);
}

static int not_noted(const struct outlet *outlet, int ret, struct error *err)
{
	return ret ? error__errno(err, -ret, "cannot note in '%s/" UPLOAD_DIR "' what is sent",
				  outlet->histories.state_dir) :
		     0;
}

static uint64_t total_backlog(const struct outlet *outlet)
{
	uint64_t total = 0;

	for (size_t i = 0; i < outlet->histories.count; i++)
		total += outlet->histories.items[i].backlog;
	return total;
}

static int write_report(struct outlet *outlet, struct error *err)
{
	autofree char *text = NULL;
	int ret;

	json_object_set_new(outlet->report, "error", json__text(outlet->error.cause));
	json_object_set_new(outlet->report, "cure", json__text(outlet->error.cure));
	set_count(outlet->report, "backlog_minutes", total_backlog(outlet));
	add_count(outlet, "sent_bytes", TAKE(outlet->poster.sent, 0));
	if (json_equal(outlet->report, outlet->written))
		return 0;
	text = json_dumps(outlet->report, JSON_COMPACT);
	ret = text ? io__replace_file(outlet->report_path, text, strlen(text)) : -ENOMEM;
	if (!ret)
		json_decref(TAKE(outlet->written, json_deep_copy(outlet->report)));
	return not_noted(outlet, ret, err);
}

/* An error is logged once, however long it lasts. */
static void log_change(struct outlet *outlet)
{
	struct error shown = outlet->error;

	if (!strcmp(shown.cause, TAKE(outlet->logged, shown).cause))
		return;
	error__prefix(&shown, "%s", outlet->name);
	if (outlet->error.code)
		log__error(NULL, &shown);
	else
		log__print(LOG_INFO, NULL, "%s: the error has passed", outlet->name);
}

static void note_loss(struct outlet *outlet, const char *session, uint64_t minutes, const char *why)
{
	if (!minutes)
		return;
	add_count(outlet, "dropped_minutes", minutes);
	if (strcmp(why, json__string(outlet->report, "dropped_because")) != 0)
		log__print(LOG_WARNING, session, "%s: minutes are dropped: %s", outlet->name, why);
	json_object_set_new(outlet->report, "dropped_because", json__text(why));
}

static void find_folder(const struct outlet *outlet, const char *session, char folder[PATH_MAX])
{
	snprintf(folder, PATH_MAX, "%s/%s", outlet->histories.state_dir, session);
}

/* Leaves visit->history NULL if there are no summaries. */
static int visit__begin(struct visit *visit, const struct outlet *outlet,
			struct followed_history *session, struct error *err)
{
	int ret;

	find_folder(outlet, session->name, visit->folder);
	history_cursor__load(&visit->cursor, visit->folder, outlet->name);
	session->backlog = 0;
	ret = history__open(visit->folder, false, &visit->history, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	return history_cursor__check(&visit->cursor, visit->history, err) ?:
		       history__backlog(visit->history, &visit->cursor, &session->backlog, err);
}

/* Goes on past a history that cannot be read. */
static int survey(struct outlet *outlet, struct error *err)
{
	int ret = histories__update(&outlet->histories, err);
	json_t *sessions = json_object_get(outlet->report, "sessions"), *unused;
	char folder[PATH_MAX];
	const char *name;
	void *next;

	for (size_t i = 0; i < outlet->histories.count; i++) {
		struct followed_history *session = &outlet->histories.items[i];
		autovisit struct visit visit = { 0 };
		struct error own;

		if (!session->changed)
			continue;
		session->changed = visit__begin(&visit, outlet, session, &own);
		ret = session->changed ? -(*err = own).code : ret;
	}
	json_object_foreach_safe(sessions, next, name, unused)
	{
		find_folder(outlet, name, folder);
		if (access(folder, F_OK) && errno == ENOENT &&
		    !history_cursor__delete(folder, outlet->name))
			json_object_del(sessions, name);
	}
	return ret;
}

static int start_anew(struct outlet *outlet, struct error *err)
{
	json_t *sessions = json_object_get(outlet->report, "sessions"), *unused;
	char folder[PATH_MAX];
	const char *name;
	int ret = 0;

	log__print(LOG_INFO, NULL,
		   "%s: %s is a new store, and gets all the summaries that are left", outlet->name,
		   outlet->config->url_text);
	json_object_foreach(sessions, name, unused) {
		find_folder(outlet, name, folder);
		ret = ret ?: history_cursor__delete(folder, outlet->name);
	}
	if (ret)
		return not_noted(outlet, ret, err);
	json_object_clear(sessions);
	for (size_t i = 0; i < outlet->histories.count; i++)
		outlet->histories.items[i].backlog = 1;
	return 0;
}

/* The keys are read each time, so that new ones need no restart. */
static int greet(struct outlet *outlet, struct error *err)
{
	const struct outlet_config *config = outlet->config;
	uint64_t place = packing__checksum(config->url_text, strlen(config->url_text));
	uint64_t before = json__count(outlet->report, "place");
	int ret = login__load(&outlet->poster.login, config->keys_file, outlet->name, err);

	if (!ret && outlet->type->greet)
		ret = outlet->type->greet(outlet->state, &outlet->poster, config, &place, err);
	place = place >> 1 | 1;
	if (!ret && before && before != place)
		ret = start_anew(outlet, err);
	if (!ret)
		set_count(outlet->report, "place", place);
	outlet->greeted = !ret;
	return ret;
}

/* What may have arrived under one name of the host goes again under that, or it would count twice.
 */
static const json_t *choose_name(struct outlet *outlet, const char *session,
				 const struct history_cursor *cursor, bool again)
{
	json_t *sessions = json_object_get(outlet->report, "sessions");
	const json_t *known = json_object_get(sessions, session);
	autojson json_t *host = json__text(outlet->host);
	bool same_history = json__count(known, "identity") == (cursor->identity & INT64_MAX);

	if (!same_history || (!again && !json_equal(json_object_get(known, "host"), host)))
		json_object_set_new(sessions, session,
				    json_pack("{sO sI sI}", "host", host, "identity",
					      (json_int_t)(cursor->identity & INT64_MAX), "after",
					      (json_int_t)cursor->sent));
	return json_object_get(sessions, session);
}

static int send_parts(struct outlet *outlet, const char *session, const struct visit *visit,
		      const struct history_parts *parts, bool again, struct error *err)
{
	const json_t *name = choose_name(outlet, session, &visit->cursor, again);
	struct delivery delivery = { json__string(name, "host"),
				     session,
				     visit->history,
				     parts,
				     visit->cursor.identity,
				     (int64_t)json__count(name, "after"),
				     .floor = visit->cursor.floor };
	uint64_t minutes = 0;
	int ret = write_report(outlet, err);

	ret = ret   ?:
		      not_noted(outlet,
				history_cursor__save(&visit->cursor, visit->folder, outlet->name),
				err);
	if (ret || !parts->count)
		return ret;
	ret = outlet->type->send(outlet->state, &outlet->poster, outlet->config, &delivery, err);
	for (size_t i = 0; !ret && i < parts->count; i++)
		minutes += parts->items[i].last - parts->items[i].first + 1;
	if (delivery.refusal.code)
		note_loss(outlet, session, minutes, delivery.refusal.cause);
	else
		add_count(outlet, "sent_minutes", ret ? 0 : minutes - delivery.were_there);
	return ret;
}

static int send_batch(struct outlet *outlet, struct followed_history *session, struct error *err)
{
	autoparts struct history_parts parts = { 0 };
	autovisit struct visit visit = { 0 };
	int ret = visit__begin(&visit, outlet, session, err);
	struct history_cursor *cursor = &visit.cursor, before = visit.cursor;
	uint64_t skipped = 0;

	if (ret || !session->backlog)
		return ret;
	ret = history__unsent(visit.history, cursor, outlet->type->batch,
			      outlet->type->can_ask ? 0 : cursor->floor, &parts, &skipped, err);
	ret = ret   ?:
		      send_parts(outlet, session->name, &visit, &parts,
				 before.sending > before.sent, err);
	if (ret)
		return ret;
	/* What had aged away before there was a cursor was never promised to this server. */
	if (before.sending)
		note_loss(outlet, session->name, skipped,
			  "they left the history before they were sent");
	if (cursor->sending == cursor->sent)
		return database__damaged(&visit.history->database, "its last minute is missing",
					 err);
	history_cursor__advance(cursor, &parts);
	ret = not_noted(outlet, history_cursor__save(cursor, visit.folder, outlet->name), err);
	return ret ?: history__backlog(visit.history, cursor, &session->backlog, err);
}

/* A batch for each session. One whose history is at fault is left until the next survey. */
static int send_round(struct outlet *outlet, struct error *trouble, struct error *err)
{
	int ret = greet(outlet, err);

	for (size_t i = 0; !ret && i < outlet->histories.count; i++) {
		struct followed_history *session = &outlet->histories.items[i];

		ret = session->backlog && !session->changed ? send_batch(outlet, session, err) : 0;
		if (ret && ret != -ECOMM) {
			*trouble = *err;
			session->changed = true;
			ret = 0;
		}
	}
	if (!ret)
		outlet->error = *trouble;
	return ret;
}

static bool can_send(const struct outlet *outlet)
{
	for (size_t i = 0; i < outlet->histories.count; i++)
		if (outlet->histories.items[i].backlog && !outlet->histories.items[i].changed)
			return true;
	return false;
}

/* Gives whether the server, or the keys, failed. */
static bool catch_up(struct outlet *outlet)
{
	struct error trouble = { 0 }, err;
	int ret = 0;

	if (!survey(outlet, &trouble))
		trouble = (struct error){ 0 };
	write_report(outlet, &trouble);
	while (!ret && (!outlet->greeted || can_send(outlet)))
		ret = send_round(outlet, &trouble, &err);
	outlet->error = ret ? err : trouble;
	write_report(outlet, &outlet->error);
	log_change(outlet);
	return ret;
}

static void *run(void *context)
{
	struct outlet *outlet = context;
	const struct outlet_config *config = outlet->config;

	for (unsigned int failures = 0;;) {
		struct pollfd events = { .fd = outlet->histories.fd, .events = POLLIN };
		bool server_failed = catch_up(outlet);
		struct timespec pause, most;

		failures = outlet->error.code ? failures + 1 : 0;
		most = clock__timespec(backoff(config->max_backoff, MAX(failures, 1)));
		pause = server_failed ? most : clock__timespec(config->interval);
		nanosleep(&pause, NULL);
		if (!server_failed)
			ppoll(&events, 1, failures ? &most : NULL, NULL);
	}
	return NULL;
}

int outlet__start(const struct outlet_type *type, const struct outlet_config *config,
		  const char *state_dir, struct error *err)
{
	static struct outlet outlets[NR_OUTLETS];
	struct outlet *outlet = &outlets[config->kind];
	struct utsname system = { 0 };
	pthread_t thread;
	int ret;

	*outlet = (struct outlet){ type,
				   config,
				   outlet_names[config->kind],
				   .state = calloc(1, type->state_size + 1),
				   .poster = { &config->url, .ca_file = config->ca_file },
				   .histories = { state_dir,
						  .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) } };
	if (outlet->histories.fd < 0)
		return error__errno(err, errno, "cannot watch '%s'", state_dir);
	uname(&system);
	snprintf(outlet->host, sizeof(outlet->host), "%s",
		 *config->host ? config->host : system.nodename);

	/* The totals go on from the last run's. */
	outlet_status__path(outlet->report_path, state_dir, config->kind);
	outlet->report = json_load_file(outlet->report_path, 0, NULL);
	if (!json_is_object(json_object_get(outlet->report, "sessions")))
		json_decref(TAKE(outlet->report, json_pack("{s{}}", "sessions")));
	if (!outlet->state ||
	    json_object_set_new(outlet->report, "url", json_string(config->url_text)))
		return error__oom(err);
	ret = pthread_create(&thread, NULL, run, outlet);
	return ret ? error__errno(err, ret, "cannot start a thread") : 0;
}
