// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/lifecycle.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/units.h"
#include "common/log.h"
#include "record/recorder/worker.h"
#include "supervisor/housekeeping.h"
#include "supervisor/process/outbox.h"
#include "supervisor/state_file.h"
#include "supervisor/status.h"
#include "supervisor/summaries.h"
#include "supervisor/tasks.h"

#define START_PATIENCE (150 * SEC)
#define END_PATIENCE (60 * SEC)

enum session_event {
	EVENT_LAUNCHED,
	EVENT_STARTED,
	EVENT_RECYCLED,
	EVENT_REDEFINED,
	EVENT_WORKER_GONE,
	EVENT_FAILED,
};

/* An event that is not listed for a state leaves it as it is. */
static const struct transition {
	enum session_state from;
	enum session_event event;
	enum session_state to;
} transitions[] = {
	{ SESSION_IDLE, EVENT_LAUNCHED, SESSION_STARTING },
	{ SESSION_IDLE, EVENT_FAILED, SESSION_BACKING_OFF },
	{ SESSION_BACKING_OFF, EVENT_LAUNCHED, SESSION_STARTING },
	{ SESSION_BACKING_OFF, EVENT_RECYCLED, SESSION_IDLE },
	{ SESSION_STARTING, EVENT_STARTED, SESSION_RUNNING },
	{ SESSION_STARTING, EVENT_RECYCLED, SESSION_ABORTING },
	{ SESSION_STARTING, EVENT_WORKER_GONE, SESSION_IDLE },
	{ SESSION_RUNNING, EVENT_RECYCLED, SESSION_ENDING },
	{ SESSION_RUNNING, EVENT_WORKER_GONE, SESSION_IDLE },
	{ SESSION_ABORTING, EVENT_STARTED, SESSION_ENDING },
	{ SESSION_ABORTING, EVENT_REDEFINED, SESSION_OUTDATED },
	{ SESSION_ABORTING, EVENT_WORKER_GONE, SESSION_IDLE },
	{ SESSION_ENDING, EVENT_REDEFINED, SESSION_OUTDATED },
	{ SESSION_ENDING, EVENT_WORKER_GONE, SESSION_IDLE },
	{ SESSION_OUTDATED, EVENT_WORKER_GONE, SESSION_IDLE },
};

static void on_timeout(void *context)
{
	struct session *session = context;

	if (session->state == SESSION_BACKING_OFF) {
		session->restarts++;
		session__launch(session);
		return;
	}
	log__print(LOG_ERR, session->name, "the worker does not %s, so it is killed",
		   session->state == SESSION_STARTING ? "start" : "stop");
	kill(session->worker->pid, SIGKILL);
}

static void tell_to_stop(struct session *session)
{
	autojson json_t *request =
		json_pack("{sI ss}", "id", (json_int_t)++session->last_request, "verb", "stop");

	if (channel__send(session->worker->channel, request))
		kill(session->worker->pid, SIGTERM);
	kill(session->worker->pid, SIGCONT);
}

/* Makes a transition, and sets the time that the new state may last. */
static void advance(struct session *session, enum session_event event)
{
	const struct transition *step = transitions, *end = step + ARRAY_SIZE(transitions);

	while (step < end && (step->from != session->state || step->event != event))
		step++;
	if (step == end)
		return;
	session->state = step->to;
	if (step->to == SESSION_IDLE || step->to == SESSION_RUNNING) {
		timer__cancel(&session->timer);
	} else if (step->to == SESSION_STARTING) {
		timer__set(&session->timer, START_PATIENCE, on_timeout, session);
	} else if (step->to == SESSION_BACKING_OFF) {
		uint64_t delay = timer__back_off(session->launched_at, &session->failures);

		log__print(LOG_INFO, session->name, "trying again in %s", SPAN_TEXT(delay));
		timer__set(&session->timer, delay, on_timeout, session);
	} else if (event == EVENT_RECYCLED) {
		tell_to_stop(session);
		timer__set(&session->timer, END_PATIENCE, on_timeout, session);
	}
}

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
	advance(session, EVENT_RECYCLED);
	advance(session, EVENT_REDEFINED);
	return 0;
}

void session__set_wish(struct session *session, enum session_wish wish)
{
	session->wish = wish;
	state_file__save(session);
	housekeeping__note_change(session);
}

void session__recycle(struct session *session)
{
	advance(session, EVENT_RECYCLED);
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
	enum session_state was = session->state;
	bool asked = was != SESSION_STARTING && was != SESSION_RUNNING;
	const char *reason = json__string(last, "reason");
	struct error gone;

	session->worker = NULL;
	advance(session, EVENT_WORKER_GONE);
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
	if (err && was != SESSION_OUTDATED)
		session->error = *err;
	state_file__save_counts_soon(session);
	if (err && was != SESSION_STARTING && was != SESSION_ABORTING)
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
		advance(session, EVENT_FAILED);
}

static void note_started(struct session *session, const json_t *message)
{
	const json_t *fallback;
	size_t i;

	advance(session, EVENT_STARTED);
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
	const json_t *counted = json_object_get(message, "counted");
	json_t *status = json_object_get(message, "status");
	const char *event = json__string(message, "event");
	struct session *session = context;
	struct error err;

	if (failure)
		json__to_error(failure, &err);
	if (json_is_object(status) && session->state != SESSION_OUTDATED)
		replace(&session->latest, json_incref(status));
	if (counted)
		services__add(&session->services, counted, clock__now(CLOCK_MONOTONIC));

	if (!strcmp(event, "ended")) {
		session->worker->ops = (struct child_ops){ 0 };
		lose_worker(session, message, failure ? &err : NULL);
	} else if (!strcmp(event, "started") && session->state != SESSION_OUTDATED) {
		note_started(session, message);
	} else if (!strcmp(event, "sealed")) {
		struct stat file = { 0 };

		stat(json__string(message, "file"), &file);
		state_file__save_counts_soon(session);
		housekeeping__note_sealed(session, file.st_size);
		summaries__note_sealed(session, file.st_size);
	} else if (!strcmp(event, "saved")) {
		housekeeping__note_saved(session->sup, json__count(message, "bytes"));
	} else if (!strcmp(event, "notice")) {
		log__print(LOG_WARNING, session->name, "%s", json__string(message, "text"));
	} else if (json__count(message, "id")) {
		waiter__resolve(session, (int64_t)json__count(message, "id"), message,
				failure ? &err : NULL);
	}
}

static void on_death(void *context, json_t *result, const struct error *why)
{
	struct error silent;

	(void)result;
	error__set(&silent, ECHILD, "the worker exited without a word");
	lose_worker(context, NULL, why ? why : &silent);
}

static void send_to_supervisor(void *context, const json_t *message)
{
	outbox__send(context, message);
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
static int run_worker(void *context, json_t **result, struct error *err)
{
	struct session *session = context;
	struct outbox outbox = { .channel = CHILD_CHANNEL };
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
		.name_events = services__name_events,
		.requests = CHILD_CHANNEL,
		.send = send_to_supervisor,
		.context = &outbox,
	};
	int ret;

	(void)result, (void)err;
	labels__set_missing(&session->options->labels, labels__text(&session->sup->config->labels));
	await_eraser(session);
	if (session->ends_at)
		config.duration = session->ends_at > now ? session->ends_at - now : 1;
	if (session->started_at &&
	    tasks__retarget(session->identity, session->options, &config.command))
		return -ESRCH;
	ret = worker__run(&config);
	outbox__finish(&outbox);
	return ret;
}

void session__launch(struct session *session)
{
	static const struct child_ops ops = { "perfrecd-worker", run_worker, on_death, on_message };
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
	advance(session, EVENT_LAUNCHED);
	child__spawn(&session->worker, ops,
		     options__sample_runtimes(session->options) ? ROLE_RUNTIME_WORKER : ROLE_WORKER,
		     -1, session);
}
