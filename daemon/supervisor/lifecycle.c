// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/lifecycle.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <utlist.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/units.h"
#include "common/log.h"
#include "record/recorder/worker.h"
#include "supervisor/housekeeping.h"
#include "supervisor/state_file.h"
#include "supervisor/status.h"
#include "supervisor/summaries.h"
#include "supervisor/tasks.h"
#include "supervisor/waiter.h"

#define START_PATIENCE (150 * SEC)
#define END_PATIENCE (60 * SEC)

/* Takes over the reference to value. */
static void replace(json_t **slot, json_t *value)
{
	json_decref(*slot);
	*slot = value;
}

int session__define(struct session *session, json_t *words, json_t *command, struct error *err)
{
	struct options *options;

	if (config__parse_options(&options, words, command, err))
		return -err->code;
	options__free(session->options);
	session->options = options;
	replace(&session->words, json_incref(words));
	replace(&session->command, json_incref(command));
	replace(&session->identity, tasks__identify(options, session->held_command));
	replace(&session->carried, NULL);
	replace(&session->latest, NULL);
	session->started_at = session->ends_at = session->restarts = session->failures = 0;
	session->error.code = 0;
	session->reason[0] = '\0';
	session->wish = WISH_RECORD;
	session->outdated = session->worker;
	session__recycle(session);
	return 0;
}

void session__set_wish(struct session *session, enum session_wish wish)
{
	session->wish = wish;
	state_file__save(session);
	housekeeping__note_change(session);
}

static void end_of_patience(void *context)
{
	struct session *session = context;

	log__print(LOG_ERR, session->name, "the worker does not %s, so it is killed",
		   session->ending ? "stop" : "start");
	child__signal(session->worker, SIGKILL);
}

void session__recycle(struct session *session)
{
	autojson json_t *request = NULL;

	if (!session->worker) {
		timer__cancel(&session->timer);
		return;
	}
	if (session->ending)
		return;
	session->ending = true;
	request = json_pack("{sI ss}", "id", (json_int_t)++session->last_request, "verb", "stop");
	if (child__send(session->worker, request))
		child__signal(session->worker, SIGTERM);
	child__signal(session->worker, SIGCONT);
	timer__set(&session->timer, END_PATIENCE, end_of_patience, session);
}

void session__stop(struct session *session, const char *reason)
{
	if (session->wish == WISH_STOP)
		return;
	session__recycle(session);
	snprintf(session->reason, sizeof(session->reason), "%s", reason);
	log__print(LOG_INFO, session->name, "%s%s", strcmp(reason, "stopped") ? "stopped: " : "",
		   reason);
	session__set_wish(session, WISH_STOP);
}

static void retry(void *context)
{
	struct session *session = context;

	session->restarts++;
	session__launch(session);
}

static void back_off(struct session *session)
{
	uint64_t delay = timer__back_off(session->launched_at, &session->failures);

	log__print(LOG_INFO, session->name, "trying again in %s", SPAN_TEXT(delay));
	timer__set(&session->timer, delay, retry, session);
}

static void abandon_start(struct session *session, const struct error *err)
{
	struct error stopped;

	error__set(&stopped, ECANCELED, "session '%s' was stopped before it began", session->name);
	session->wish = WISH_STOP;
	if (!session->shadowed)
		rmdir(session->directory);
	waiter__resolve(session, AWAIT_START, NULL, err ? err : &stopped);
	waiter__resolve(session, AWAIT_ANY_REPLY, NULL, err ? err : &stopped);
	waiter__resolve(session, AWAIT_END, NULL, NULL);
	session__free(session);
}

/* The worker has ended, with last as its last words if it had any, or could not be made. */
static void lose_worker(struct session *session, const json_t *last, const struct error *err)
{
	bool asked = TAKE(session->ending, false), had_sampled = TAKE(session->sampling, false);
	const char *reason = json__string(last, "reason");
	struct error gone;

	session->worker = NULL;
	timer__cancel(&session->timer);
	if (session->provisional) {
		abandon_start(session, err);
		return;
	}
	replace(&session->carried, status__add(session->carried, session->latest));
	replace(&session->latest, NULL);

	if (!err && !asked && strcmp(reason, "stopped") != 0) {
		session__stop(session, reason);
	} else if (!err && !asked) {
		error__set(&gone, EINTR, "the worker was stopped by a signal");
		err = &gone;
	}
	if (err)
		log__error(session->name, err);
	if (!TAKE(session->outdated, false) && err)
		session->error = *err;
	state_file__save_counts_soon(session);
	if (err && had_sampled)
		housekeeping__request(session->sup);
	else
		housekeeping__note_change(session);
	summaries__catch_up(session);

	waiter__resolve(session, AWAIT_END, last, err);
	if (!err)
		error__set(&gone, ESRCH, "the recording of '%s' has just ended", session->name);
	waiter__resolve(session, AWAIT_ANY_REPLY, NULL, err ? err : &gone);
	if (asked) {
		session__launch(session);
		return;
	}
	waiter__resolve(session, AWAIT_START, NULL, err ? err : &gone);
	if (session->wish != WISH_STOP && !session->sup->exiting)
		back_off(session);
}

static void note_started(struct session *session, const json_t *message)
{
	const json_t *fallback;
	size_t i;

	session->sampling = true;
	if (!session->ending)
		timer__cancel(&session->timer);
	if (!session->started_at) {
		session->started_at = clock__now(CLOCK_REALTIME);
		if (session->options->duration)
			session->ends_at =
				session->started_at +
				MIN(session->options->duration, INT64_MAX - session->started_at);
		session->provisional = false;
		if (session->shadowed)
			session__free(TAKE_PTR(session->shadowed));
		state_file__save(session);
	}
	state_file__save_counts_soon(session);
	waiter__resolve(session, AWAIT_START, message, NULL);

	log__print(LOG_INFO, session->name, "%s", json__string(session->latest, "state"));
	json_array_foreach(json_object_get(session->latest, "fallbacks"), i, fallback)
		log__print(LOG_NOTICE, session->name, "fallback %s: %s",
			   json__string(fallback, "feature"), json__string(fallback, "effect"));
}

static void on_message(void *context, json_t *message)
{
	const json_t *failure = json_object_get(message, "error");
	json_t *status = json_object_get(message, "status");
	const char *event = json__string(message, "event");
	struct session *session = context;
	struct error err;

	if (failure)
		json__to_error(failure, &err);
	if (json_is_object(status) && !session->outdated)
		replace(&session->latest, json_incref(status));

	if (!strcmp(event, "ended")) {
		child__disown(session->worker);
		lose_worker(session, message, failure ? &err : NULL);
	} else if (!strcmp(event, "started") && !session->outdated) {
		note_started(session, message);
	} else if (!strcmp(event, "sealed")) {
		state_file__save_counts_soon(session);
		housekeeping__note_sealed(session, json__string(message, "file"));
		summaries__note_sealed(session, json__string(message, "file"));
	} else if (!strcmp(event, "saved")) {
		housekeeping__note_saved(session->sup, json__count(message, "bytes"));
	} else if (!strcmp(event, "notice")) {
		log__print(LOG_WARNING, session->name, "%s", json__string(message, "text"));
	} else if (json__count(message, "id")) {
		waiter__resolve(session, (int64_t)json__count(message, "id"), message,
				failure ? &err : NULL);
	}
}

static void on_death(void *context, const struct error *why)
{
	struct error silent;

	error__set(&silent, ECHILD, "the worker exited without a word");
	lose_worker(context, NULL, why ? why : &silent);
}

static void send_to_supervisor(void *context, const json_t *message)
{
	channel__send(*(const int *)context, message);
}

/* The directory is not ours until the files of a namesake that was removed have gone. */
static void await_eraser(const struct session *session)
{
	pid_t pid = (pid_t)json__count(session->sup->erasers, session->name);
	autoclose int fd = pid ? pidfd_open(pid, 0) : -1;

	if (fd >= 0)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1));
}

/* In the worker's process, where the session is a private copy. */
static int run_worker(void *context, int channel)
{
	struct session *session = context;
	uint64_t now = clock__now(CLOCK_REALTIME);
	struct worker_config config = {
		.name = session->name,
		.options = session->options,
		.directory = session->directory,
		.debug_dir = session->options->save_binaries ? session->sup->debug_dir : NULL,
		.command = session->held_command,
		.duration = session->options->duration,
		.sync_interval = session->sup->config->sync_interval,
		.free_floor = session__free_floor(session),
		.summarized = session->options->history,
		.sampled_until =
			MAX(session->started_at, json__count(session->carried, "sampled_until_ns")),
		.paused = session->wish == WISH_PAUSE,
		.requests = channel,
		.send = send_to_supervisor,
		.context = &channel,
	};

	labels__set_missing(&session->options->labels, labels__text(&session->sup->config->labels));
	await_eraser(session);
	if (session->ends_at)
		config.duration = session->ends_at > now ? session->ends_at - now : 1;
	if (session->started_at &&
	    tasks__retarget(session->identity, session->options, &config.command))
		return -ESRCH;
	return worker__run(&config);
}

static enum role role_of(const struct options *options)
{
	return options__sample_runtimes(options) ? ROLE_RUNTIME_WORKER : ROLE_WORKER;
}

void session__launch(struct session *session)
{
	static const struct child_ops ops = { "perfrecd-worker", run_worker, on_message, on_death };
	struct error err;

	if (session->worker)
		return;
	/* The first worker says best what is wrong with a target that was never there. */
	if ((session->started_at || session->restarts) && !tasks__alive(session->identity))
		session__stop(session, "target-exited");
	if (session->ends_at && clock__now(CLOCK_REALTIME) >= session->ends_at)
		session__stop(session, "duration");
	if (session->wish == WISH_STOP || session->sup->exiting) {
		error__set(&err, ECANCELED, "session '%s' has stopped", session->name);
		waiter__resolve(session, AWAIT_START, NULL, &err);
		return;
	}

	session->launched_at = clock__now(CLOCK_MONOTONIC);
	session->swept = false;
	if (child__spawn(&session->worker, &ops, role_of(session->options), session, &err))
		lose_worker(session, NULL, &err);
	else
		timer__set(&session->timer, START_PATIENCE, end_of_patience, session);
}
