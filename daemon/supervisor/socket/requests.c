// SPDX-License-Identifier: GPL-2.0-only
/* The daemon's side of each verb. */
#include "supervisor/socket/requests.h"

#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/units.h"
#include "common/log.h"
#include "supervisor/companions.h"
#include "supervisor/housekeeping.h"
#include "supervisor/lifecycle.h"
#include "supervisor/reload.h"
#include "supervisor/resource_usage.h"
#include "supervisor/state_dir.h"
#include "supervisor/state_file.h"
#include "supervisor/status.h"
#include "supervisor/summaries.h"
#include "supervisor/upload_status.h"
#include "system/host/task_stat.h"

#define MAX_SESSIONS 4096
/* After this, status shows the last figures of a worker that has not answered. */
#define STATUS_PATIENCE (2 * SEC)

/* A request that is being served. A verb returns an error, or else sees to it that it is ended. */
struct call {
	struct supervisor *sup;
	struct client *client;
	const struct control_request *request;
	struct session *session; /* that it names, until the verb returns */
	unsigned int pending;
	struct timer timer;
	json_t *silent; /* the names of the sessions that have not answered */
};

static void end_call(struct call *call, json_t *result, const struct error *err)
{
	client__reply(call->client, result, err);
	timer__cancel(&call->timer);
	json_decref(call->silent);
	free(call);
}

static int no_such_session(const struct call *call, struct error *err)
{
	if (!call->request->name)
		return error__usage(err, "'%s' needs the name of a session", call->request->verb);
	error__set(err, ENOENT, "there is no session '%s'", call->request->name);
	return error__cure(err, "'perfrecd-ctl status' lists the sessions.");
}

static void reply_with_session(void *context, struct session *session, const json_t *message,
			       const struct error *err)
{
	json_t *status = err ? NULL : status__of(session, false);

	if (json_object_get(message, "file"))
		json_object_set(status, "file", json_object_get(message, "file"));
	end_call(context, status, err);
}

static json_t *describe_daemon(const struct supervisor *sup)
{
	return json_pack("{ss si so sI}", "version", PERFRECD_VERSION, "pid", getpid(), "state_dir",
			 json__text(sup->state_dir), "total_size",
			 (json_int_t)MIN(sup->config->total_size, INT64_MAX));
}

static int serve_info(struct call *call, struct error *err)
{
	(void)err;
	end_call(call, describe_daemon(call->sup), NULL);
	return 0;
}

static bool is_asked_about(const struct call *call, const struct session *session)
{
	if (call->request->name)
		return !strcmp(call->request->name, session->name);
	return session->origin != ORIGIN_RETIRED;
}

/* Thousands of sessions may have stopped, so theirs are served only until they have been seen. */
static bool has_live_services(const struct session *session)
{
	return !session__is_over(session) ||
	       clock__now(CLOCK_MONOTONIC) < session->services.heard_at + SERVICES_GRACE;
}

static void finish_status(void *context)
{
	struct call *call = context;
	autojson json_t *sessions = json_array();
	struct session *session;
	struct error err;
	json_t *result;

	DL_FOREACH(call->sup->sessions, session) {
		json_t *status;

		waiter__cancel(session, call);
		if (!is_asked_about(call, session) ||
		    (session->provisional && session__is_over(session)))
			continue;
		status = status__of(session, true);
		if (session->worker && json_object_get(call->silent, session->name))
			json_object_set_new(status, "stale", json_true());
		if (call->request->services && has_live_services(session))
			json_object_set_new(status, "services",
					    services__status(&session->services));
		json_array_append_new(sessions, status);
	}
	if (!call->request->name) {
		result = describe_daemon(call->sup);
		json_object_set(result, "sessions", sessions);
		json_object_set_new(result, "companions", companions__status(call->sup));
		if (call->sup->state_error.code)
			json_object_set_new(result, "state_error",
					    json__text(call->sup->state_error.cause));
		json_object_set_new(result, "warning",
				    config__warning(&call->sup->config->ignored_limits));
		upload_status__add(result, call->sup);
		json_object_set_new(result, "footprint", resource_usage__status(call->sup));
		end_call(call, result, NULL);
	} else if (json_array_size(sessions)) {
		end_call(call, json_incref(json_array_get(sessions, 0)), NULL);
	} else {
		error__set(&err, ENOENT, "there is no session '%s'", call->request->name);
		end_call(call, NULL, &err);
	}
}

static void status_arrived(void *context, struct session *session, const json_t *message,
			   const struct error *err)
{
	struct call *call = context;

	(void)err;
	if (message)
		json_object_del(call->silent, session->name);
	if (!--call->pending)
		finish_status(call);
}

static int serve_status(struct call *call, struct error *err)
{
	struct session *session;

	if (call->request->name && !call->session)
		return no_such_session(call, err);
	call->pending = 1;
	call->silent = json_object();
	DL_FOREACH(call->sup->sessions, session) {
		if (!session->worker || !is_asked_about(call, session))
			continue;
		call->pending++;
		json_object_set_new(call->silent, session->name, json_true());
		waiter__ask(session, "status", 0, status_arrived, call);
	}
	if (--call->pending)
		timer__set(&call->timer, STATUS_PATIENCE, finish_status, call);
	else
		finish_status(call);
	return 0;
}

static bool is_taken(const struct supervisor *sup, const char *name)
{
	return !faccessat(sup->state_fd, name, F_OK, 0) || session__find(sup, name);
}

static int check_may_start(const struct call *call, const struct session *namesake,
			   struct error *err)
{
	const struct control_request *request = call->request;
	const struct session *session;
	unsigned int all = 0, running = 0;
	struct task_stat child;

	if (namesake && !session__is_over(namesake)) {
		error__set(err, EEXIST, "the name '%s' is already in use", namesake->name);
		return error__cure(err, "Stop that session first, or choose another --name.");
	}
	if (namesake && namesake->origin == ORIGIN_CONFIG &&
	    (request->pid || (json_array_size(request->options) &&
			      !json_equal(request->options, namesake->words)))) {
		error__set(err, EEXIST, "the name '%s' is in use by the config", namesake->name);
		return error__cure(err, "Give no options to start it as configured, or choose "
					"another --name.");
	}
	if (request->pid &&
	    (!client__peer(call->client)->pid || !task_stat__of_living(request->pid, &child) ||
	     child.parent != client__peer(call->client)->pid)) {
		error__set(err, ESRCH, "process %d is not the client's child", request->pid);
		return error__cure(err, "Run perfrecd-ctl in the daemon's PID namespace.");
	}
	DL_FOREACH(call->sup->sessions, session) {
		all += session != namesake;
		running += !session__is_over(session);
	}
	if (running < MAX_RUNNING_SESSIONS && all < MAX_SESSIONS)
		return 0;
	error__set(err, EMFILE, "too many sessions: %d may run, and %d may be kept",
		   MAX_RUNNING_SESSIONS, MAX_SESSIONS);
	return error__cure(err, "Stop and remove some.");
}

static void reply_started(void *context, struct session *session, const json_t *message,
			  const struct error *err)
{
	uint64_t total = session->sup->config->total_size;
	json_t *status = err ? NULL : status__of(session, false);

	(void)message;
	if (total && session->options->keep_size > total)
		json_object_set_new(
			status, "notice",
			json_sprintf("the daemon keeps %s over all sessions (total-size)",
				     SIZE_TEXT(total)));
	end_call(context, status, err);
}

static int serve_start(struct call *call, struct error *err)
{
	const struct control_request *request = call->request;
	autojson json_t *no_words = json_array();
	json_t *words = request->options ? request->options : no_words;
	struct session *namesake, *session;
	char name[SESSION_NAME_MAX + 1];

	if (state_dir__check(call->sup, err))
		return -err->code;
	snprintf(name, sizeof(name), "%s", request->name ?: "rec-1");
	for (unsigned int next = 2; !request->name && is_taken(call->sup, name); next++)
		snprintf(name, sizeof(name), "rec-%u", next);
	namesake = session__find(call->sup, name);
	if (check_may_start(call, namesake, err))
		return -err->code;
	session = session__new(call->sup, name);
	if (!session)
		return error__oom(err);
	session->provisional = true;
	session->held_command = request->pid;
	if (namesake) {
		DL_DELETE(call->sup->sessions, namesake);
		namesake->prev = namesake->next = NULL;
		session->shadowed = namesake;
		session->services = TAKE(namesake->services, (struct services){ 0 });
	}
	if (namesake && namesake->origin == ORIGIN_CONFIG) {
		session->origin = ORIGIN_CONFIG;
		words = namesake->words;
	}
	if (session__define(session, words, request->pid ? request->command : NULL, err)) {
		session__free(session);
		return -err->code;
	}
	waiter__add(session, AWAIT_START, reply_started, call);
	session__launch(session);
	return 0;
}

static int serve_stop(struct call *call, struct error *err)
{
	struct session *session = call->session;

	(void)err;
	session__stop(session, "stopped");
	if (session->worker)
		waiter__add(session, AWAIT_END, reply_with_session, call);
	else
		end_call(call, status__of(session, true), NULL);
	return 0;
}

static void wish_granted(void *context, struct session *session, const json_t *message,
			 const struct error *err)
{
	const struct call *call = context;

	if (!err && session->wish != WISH_STOP && session->state != SESSION_OUTDATED)
		session__set_wish(session,
				  strcmp(call->request->verb, "pause") ? WISH_RECORD : WISH_PAUSE);
	reply_with_session(context, session, message, err);
}

/* rotate, snapshot, pause and resume. The last two also hold for a worker that is yet to come. */
static int serve_by_worker(struct call *call, struct error *err)
{
	const char *verb = call->request->verb;
	bool is_wish = !strcmp(verb, "pause") || !strcmp(verb, "resume");
	struct session *session = call->session;

	if (session->wish == WISH_STOP) {
		error__set(err, ESRCH, "session '%s' has stopped", session->name);
		return error__cure(err, "Begin it anew with 'perfrecd-ctl start --name %s%s'.",
				   session->name,
				   session->origin == ORIGIN_CONFIG ? "" : " OPTIONS");
	}
	if (!session->worker && !is_wish) {
		*err = session->error;
		err->usage = false;
		return error__prefix(err, "session '%s' has failed", session->name);
	}
	if (!is_wish)
		waiter__ask(session, verb, call->request->after, reply_with_session, call);
	else if (session->worker)
		waiter__ask(session, verb, 0, wish_granted, call);
	else
		wish_granted(call, session, NULL, NULL);
	return 0;
}

static json_t *describe_removal(const struct call *call, uint64_t files, uint64_t bytes)
{
	return json_pack("{ss sI sI}", "name", call->request->name, "deleted_files",
			 (json_int_t)files, "deleted_bytes", (json_int_t)bytes);
}

static int erase_files(void *context, json_t **result, struct error *err)
{
	const struct call *call = context;
	CLEANUP(store__close) struct store *store = NULL;
	struct store_usage usage;
	const char *path = PATH_IN(call->sup->state_dir, call->request->name);

	if (store__open(&store, path, &(struct retention){ 0 }, err))
		return -err->code;
	store__usage(store, &usage);
	*result = describe_removal(call, usage.files, usage.bytes);
	return store__erase(store, err);
}

static void reply_with_result(void *context, json_t *result, const struct error *err)
{
	end_call(context, json_incref(result), err);
}

/* The files may have been the last to need some saved binaries. */
static void reply_erased(void *context, json_t *result, const struct error *err)
{
	const struct call *call = context;

	json_object_del(call->sup->erasers, call->request->name);
	housekeeping__request(call->sup);
	reply_with_result(context, result, err);
}

static void dispatch(void *context);

static void remove_when_stopped(void *context, struct session *session, const json_t *message,
				const struct error *err)
{
	struct call *call = context;

	(void)session, (void)message, (void)err;
	timer__set(&call->timer, 0, dispatch, call);
}

static int serve_remove(struct call *call, struct error *err)
{
	struct session *session = call->session;
	pid_t eraser;

	if (session->origin == ORIGIN_CONFIG) {
		error__set(err, EBUSY, "session '%s' is defined in the config", session->name);
		return error__cure(err, "Delete its section and reload, then remove it.");
	}
	if (session->wish != WISH_STOP && !call->request->force) {
		error__set(err, EBUSY, "session '%s' is still running", session->name);
		return error__cure(err, "Stop it first, or add --force.");
	}
	session__stop(session, "stopped");
	if (session->worker) {
		waiter__add(session, AWAIT_END, remove_when_stopped, call);
		return 0;
	}
	log__print(LOG_INFO, session->name, "removed by user %u", client__peer(call->client)->uid);
	summaries__interrupt(session->name);
	state_file__remove(session);
	session__free(session);
	if (call->request->keep_files)
		end_call(call, describe_removal(call, 0, 0), NULL);
	else if ((eraser = child__run_job(erase_files, reply_erased, ROLE_HOUSEKEEPER, call)))
		json_object_set_new(call->sup->erasers, call->request->name, json_integer(eraser));
	return 0;
}

static int serve_reload(struct call *call, struct error *err)
{
	(void)err;
	reload__run(call->sup, reply_with_result, call);
	return 0;
}

static int serve(struct call *call, struct error *err)
{
	static const struct {
		const char *name;
		int (*serve)(struct call *call, struct error *err);
		bool needs_session;
	} verbs[] = {
		{ "info", serve_info, false },	     { "status", serve_status, false },
		{ "start", serve_start, false },     { "stop", serve_stop, true },
		{ "rotate", serve_by_worker, true }, { "snapshot", serve_by_worker, true },
		{ "pause", serve_by_worker, true },  { "resume", serve_by_worker, true },
		{ "remove", serve_remove, true },    { "reload", serve_reload, false },
	};

	call->session = call->request->name ? session__find(call->sup, call->request->name) : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (!strcmp(verbs[i].name, call->request->verb))
			return verbs[i].needs_session && !call->session ?
				       no_such_session(call, err) :
				       verbs[i].serve(call, err);
	error__set(err, EOPNOTSUPP, "the daemon does not know the verb '%s'", call->request->verb);
	return error__cure(err, "Restart the daemon after an upgrade.");
}

static void dispatch(void *context)
{
	struct error err;

	if (serve(context, &err))
		end_call(context, NULL, &err);
}

void requests__handle(void *context, struct client *client, const struct control_request *request)
{
	struct supervisor *sup = context;
	struct call *call = sup->exiting ? NULL : malloc(sizeof(*call));
	struct error err;

	if (call) {
		*call = (struct call){ .sup = sup, .client = client, .request = request };
		dispatch(call);
		return;
	}
	if (sup->exiting)
		error__set(&err, ESHUTDOWN, "the daemon is shutting down");
	else
		error__oom(&err);
	client__reply(client, NULL, &err);
}

void requests__handle_status(void *context, struct client *client,
			     const struct control_request *request)
{
	struct error err;

	if (!strcmp(request->verb, "status")) {
		requests__handle(context, client, request);
		return;
	}
	error__set(&err, EACCES, "only 'status' is answered here, not '%s'", request->verb);
	error__cure(&err, "Use the control socket.");
	client__reply(client, NULL, &err);
}
