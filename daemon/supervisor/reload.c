// SPDX-License-Identifier: GPL-2.0-only
/* Brings the sessions into line with the config. */
#include "supervisor/reload.h"

#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "common/log.h"
#include "config/conf_file.h"
#include "record/capture/probe.h"
#include "supervisor/companions.h"
#include "supervisor/housekeeping.h"
#include "supervisor/lifecycle.h"
#include "supervisor/state_file.h"
#include "supervisor/tasks.h"
#include "supervisor/upload_status.h"

struct reload {
	struct supervisor *sup;
	unsigned int number;
	struct config *config; /* until it is applied */
	json_t *changes;
	unsigned int pending;
	struct error failure;
	reload_done *done;
	void *context;
};

static bool is_unchanged(const struct config *old, const struct config_session *wanted)
{
	const struct config_session *before = old ? config__find(old, wanted->name) : NULL;

	return before && json_equal(before->words, wanted->words);
}

int reload__check_events(const struct config *config, const struct config *old, const char *path,
			 struct error *err)
{
	for (size_t i = 0; i < config->nr_sessions; i++) {
		const struct config_session *wanted = &config->sessions[i];
		CLEANUP(options__free) struct options *options = NULL;
		CLEANUP(plan__free) struct plan *plan = NULL;
		int ret;

		if (is_unchanged(old, wanted))
			continue;
		ret = config__parse_options(&options, wanted->words, NULL, err) ?:
			      probe__plan(&plan, options, err);
		/* A lack of rights is no fault of the config. */
		if (ret && ret != -EACCES && ret != -EPERM)
			return conf_file__blame(err, path, wanted->line);
	}
	return 0;
}

static void retire(struct session *session)
{
	session->origin = ORIGIN_RETIRED;
	session__stop(session, "left-config");
	state_file__save(session);
}

static struct session *define(struct supervisor *sup, const struct config_session *wanted,
			      struct error *err)
{
	struct session *known = session__find(sup, wanted->name);
	struct session *session = known ? known : session__new(sup, wanted->name);

	if (!session) {
		error__oom(err);
		return NULL;
	}
	session->held_command = 0;
	if (session__define(session, wanted->words, NULL, err)) {
		if (!known)
			session__free(session);
		return NULL;
	}
	session->origin = ORIGIN_CONFIG;
	state_file__save(session);
	return session;
}

/* The config's sessions start with the daemon, unless that would record a pid's next owner. */
static bool goes_on_as_stored(const struct session *session, const struct config_session *wanted)
{
	if (!session || session->origin != ORIGIN_CONFIG ||
	    !json_equal(session->words, wanted->words))
		return false;
	if (!tasks__alive(session->identity))
		return true;
	return session->wish != WISH_STOP &&
	       (!session->ends_at || clock__now(CLOCK_REALTIME) < session->ends_at);
}

void reload__warn(const char *name, const struct buf *ignored_limits)
{
	autojson json_t *warning = config__warning(ignored_limits);

	if (warning)
		log__print(LOG_WARNING, name, "%s", json_string_value(warning));
}

void reload__adopt_at_start(struct supervisor *sup)
{
	struct session *session;
	struct error err;

	reload__warn(NULL, &sup->config->ignored_limits);
	DL_FOREACH(sup->sessions, session) {
		if (session->origin == ORIGIN_CONFIG && !config__find(sup->config, session->name))
			retire(session);
		if (session->origin != ORIGIN_CONFIG && session->options)
			reload__warn(session->name, &session->options->ignored_limits);
	}
	for (size_t i = 0; i < sup->config->nr_sessions; i++) {
		const struct config_session *wanted = &sup->config->sessions[i];

		if (!goes_on_as_stored(session__find(sup, wanted->name), wanted) &&
		    !define(sup, wanted, &err))
			log__error(wanted->name, &err);
	}
}

static void count_down(struct reload *reload)
{
	if (--reload->pending)
		return;
	if (reload->failure.code)
		log__error(NULL, &reload->failure);
	else
		log__print(LOG_INFO, NULL, "reloaded the config");
	reload->done(reload->context, reload->changes,
		     reload->failure.code ? &reload->failure : NULL);
	config__free(reload->config);
	json_decref(reload->changes);
	free(reload);
}

static void refuse(struct reload *reload, const struct error *err)
{
	reload->failure = *err;
	error__cure(&reload->failure, "%s%sThe old config stays in force.", err->cure,
		    err->cure[0] ? "\n" : "");
	count_down(reload);
}

static void note_failure(struct reload *reload, const char *name, const struct error *err)
{
	const struct config_session *wanted = config__find(reload->sup->config, name);

	if (!wanted || reload->failure.code)
		return;
	reload->failure = *err;
	error__prefix(&reload->failure, "the config is in force, but '%s' has not started", name);
	conf_file__blame(&reload->failure, reload->sup->arguments.config, wanted->line);
}

static void session_answered(void *context, struct session *session, const json_t *message,
			     const struct error *err)
{
	(void)message;
	if (err)
		note_failure(context, session->name, err);
	count_down(context);
}

static void note_change(struct reload *reload, const char *kind, struct session *session,
			int64_t awaited)
{
	json_array_append_new(json_object_get(reload->changes, kind), json_string(session->name));
	reload->pending++;
	waiter__add(session, awaited, session_answered, reload);
}

static void apply_session(struct reload *reload, const struct config_session *wanted,
			  const struct config *old)
{
	struct session *session;
	struct error err;

	if (is_unchanged(old, wanted))
		return;
	session = define(reload->sup, wanted, &err);
	if (!session) {
		note_failure(reload, wanted->name, &err);
		return;
	}
	note_change(reload, config__find(old, wanted->name) ? "restarted" : "started", session,
		    AWAIT_START);
	session__launch(session);
}

static void apply(struct reload *reload)
{
	struct supervisor *sup = reload->sup;
	CLEANUP(config__free) struct config *old = sup->config;
	const struct config *config = sup->config = TAKE_PTR(reload->config);
	bool workers_differ =
		config->sync_interval != old->sync_interval ||
		strcmp(labels__text(&config->labels), labels__text(&old->labels)) != 0 ||
		config->floor_bytes != old->floor_bytes ||
		config->floor_percent != old->floor_percent;
	autojson json_t *notes = json_array();
	struct session *session;

	sup->reloads_applied = reload->number;
	DL_FOREACH(sup->sessions, session) {
		const struct config_session *wanted = config__find(config, session->name);

		if (session->origin == ORIGIN_CONFIG && !wanted) {
			retire(session);
			if (session->worker)
				note_change(reload, "stopped", session, AWAIT_END);
		} else if (workers_differ &&
			   (session->state == SESSION_STARTING ||
			    session->state == SESSION_RUNNING) &&
			   !session->provisional && (!wanted || is_unchanged(old, wanted))) {
			session__recycle(session);
			note_change(reload, "restarted", session, AWAIT_START);
		}
	}
	for (size_t i = 0; i < config->nr_sessions; i++)
		apply_session(reload, &config->sessions[i], old);
	housekeeping__request(sup);
	upload_status__configure(sup);
	companions__update(sup, old, notes);
	reload__warn(NULL, &config->ignored_limits);
	json_array_append_new(notes, config__warning(&config->ignored_limits));
	if (json_array_size(notes))
		json_object_set(reload->changes, "notes", notes);
}

static int check_fit(const struct supervisor *sup, const struct config *config, struct error *err)
{
	const char *base = config->base ? config->base : "";

	if (sup->exiting)
		return error__set(err, ESHUTDOWN, "the daemon is shutting down");
	if (!sup->arguments.state_dir &&
	    strcmp(base, sup->config->base ? sup->config->base : "") != 0) {
		error__set(err, EINVAL, "base cannot change while the daemon runs");
		error__cure(err, "Restart the daemon to move to another state directory.");
		return conf_file__blame(err, sup->arguments.config, MAX(config->base_line, 1));
	}
	for (size_t i = 0; i < config->nr_sessions; i++) {
		const struct session *session = session__find(sup, config->sessions[i].name);

		if (!session || session->origin != ORIGIN_CLIENT || session__is_over(session))
			continue;
		error__set(err, EEXIST, "'%s' is the name of a session that a client started",
			   session->name);
		error__cure(err, "Stop that one first, or choose another name.");
		return conf_file__blame(err, sup->arguments.config, config->sessions[i].line);
	}
	return 0;
}

static int check_in_child(void *context, json_t **result, struct error *err)
{
	const struct reload *reload = context;

	(void)result;
	return reload__check_events(reload->config, reload->sup->config,
				    reload->sup->arguments.config, err);
}

static void checked(void *context, json_t *result, const struct error *failure)
{
	struct reload *reload = context;
	struct error err;

	(void)result;
	if (failure || check_fit(reload->sup, reload->config, &err)) {
		refuse(reload, failure ? failure : &err);
		return;
	}
	/* A reload that began later, and so read a newer file, may have overtaken this one. */
	if (reload->number > reload->sup->reloads_applied)
		apply(reload);
	count_down(reload);
}

void reload__run(struct supervisor *sup, reload_done *done, void *context)
{
	struct reload *reload = malloc(sizeof(*reload));
	struct error err;

	if (!reload) {
		error__oom(&err);
		done(context, NULL, &err);
		return;
	}
	*reload = (struct reload){
		.sup = sup,
		.number = ++sup->reloads_begun,
		.changes = json_pack("{s[] s[] s[]}", "started", "restarted", "stopped"),
		.pending = 1,
		.done = done,
		.context = context,
	};
	if (config__load(&reload->config, sup->arguments.config, &err))
		refuse(reload, &err);
	else
		child__run_job(check_in_child, checked, ROLE_WORKER, reload);
}
