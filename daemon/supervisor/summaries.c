// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/summaries.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <utlist.h>

#include "base/clock.h"
#include "common/log.h"
#include "supervisor/housekeeping.h"

#define PROGRAM "perfrecd-summarize"
/*
 * A run loads symbols anew, which costs more than a file does. So a session rests until it has a
 * batch of files and its last run comes to this part of the host's CPU time, or for LONGEST_REST.
 */
#define PARTS_OF_HOST 4000
#define BATCH_FILES 10
#define BATCH_BYTES (8 << 20)
#define LONGEST_REST (600 * SEC)
#define SHORTEST_REST (200 * MSEC)
/* A worker brings the saved JIT lists up to date just after it has sealed a file. */
#define GRACE (500 * MSEC)

static struct summarizer {
	struct supervisor *sup;
	struct timer timer;
	struct child *child;
	char name[SESSION_NAME_MAX + 1]; /* of the session in hand */
	uint64_t launched_at, bytes_before;
} summarizer;

static void launch_next(void *context);

static bool is_wanted(const struct session *session)
{
	return session->options && session->options->history && !session->provisional;
}

/* Recordings come first in the total. */
static uint64_t keep_size(const struct session *session)
{
	uint64_t own = session->options->keep_history, total = session->sup->config->total_size;
	uint64_t most = total ? MAX(total / 4, HISTORY_ALLOWANCE) : 0;

	return own && most ? MIN(own, most) : MAX(own, most);
}

static int execute(void *context, json_t **result, struct error *err)
{
	const struct session *session = context;
	autojson json_t *request =
		json_pack("{sI sI sb}", "keep_size", (json_int_t)MIN(keep_size(session), INT64_MAX),
			  "free_floor", (json_int_t)MIN(session__free_floor(session), INT64_MAX),
			  "check", !session->summaries.checked);
	autofree char *text = json_dumps(request, JSON_COMPACT);

	(void)result;
	if (!text || dup2(CHILD_CHANNEL, STDOUT_FILENO) < 0)
		return error__errno(err, errno, "cannot run " PROGRAM);
	child__exec((const char *[]){ PROGRAM, session->directory, text, NULL }, err);
	return error__cure(err, "Install it with the daemon, or record with --no-history.");
}

static void on_notice(void *context, json_t *message)
{
	(void)context;
	log__print(LOG_WARNING, summarizer.name, "summaries: %s", json__string(message, "notice"));
}

static void note_end(struct session *session, uint64_t cpu_time, const struct error *why)
{
	struct summaries *state = &session->summaries;
	uint64_t bytes = history_progress__read(AT_FDCWD, session->directory).bytes;
	uint64_t rest = MIN(cpu_time, LONGEST_REST) * PARTS_OF_HOST / get_nprocs();
	uint64_t now = clock__now(CLOCK_MONOTONIC);

	state->cpu_time += cpu_time;
	if (why && (why->code != state->error.code || !state->failures))
		log__print(LOG_WARNING, session->name, "summaries have stopped: %s", why->cause);
	state->error = why ? *why : (struct error){ 0 };
	state->checked |= !why;
	/* One that fails for good is tried with each later file, and lets an idle daemon sleep. */
	if (why) {
		rest = timer__back_off(now, &state->failures);
		state->pending |= state->failures < 4;
	} else {
		state->failures = 0;
	}
	state->rests_until = now + MIN(rest, LONGEST_REST);
	state->gathers_until = now + LONGEST_REST;
	if (bytes > summarizer.bytes_before)
		housekeeping__note_saved(session->sup, bytes - summarizer.bytes_before);
}

static void on_end(void *context, json_t *result, const struct error *why)
{
	struct session *session = session__find(summarizer.sup, summarizer.name);

	(void)context;
	summarizer.child = NULL;
	if (session && !summarizer.sup->exiting)
		note_end(session, json__count(result, "cpu_ns"), why);
	timer__set(&summarizer.timer, 0, launch_next, NULL);
}

static void launch(struct session *session)
{
	static const struct child_ops ops = { PROGRAM, execute, on_end, on_notice };
	struct summaries *state = &session->summaries;

	state->pending = state->urgent = false;
	state->new_files = state->new_bytes = state->held_until = 0;
	summarizer.launched_at = clock__now(CLOCK_MONOTONIC);
	summarizer.bytes_before = history_progress__read(AT_FDCWD, session->directory).bytes;
	snprintf(summarizer.name, sizeof(summarizer.name), "%s", session->name);
	child__spawn(&summarizer.child, ops, ROLE_COMPANION, -1, session);
}

static uint64_t due_at(const struct session *session)
{
	const struct summaries *state = &session->summaries;
	uint64_t age = session->options->keep_age, due = state->rests_until;

	if (state->held_until)
		return state->held_until;
	if (state->failures)
		return due;
	if (state->new_files < BATCH_FILES && state->new_bytes < BATCH_BYTES)
		due = state->gathers_until;
	if (state->urgent)
		due = 0;
	else if (age)
		due = MIN(due, state->pending_since + age / 2);
	return MAX(due, summarizer.launched_at + SHORTEST_REST);
}

static void launch_next(void *context)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	struct session *session, *next = NULL;

	(void)context;
	if (summarizer.child || summarizer.sup->exiting)
		return;
	DL_FOREACH(summarizer.sup->sessions, session)
		if (session->summaries.pending && is_wanted(session) &&
		    (!next || due_at(session) < due_at(next) ||
		     (due_at(session) == due_at(next) &&
		      session->summaries.pending_since < next->summaries.pending_since)))
			next = session;
	if (!next)
		return;
	if (due_at(next) <= now && next->worker && !next->summaries.held_until)
		next->summaries.held_until = next->summaries.sealed_at + GRACE;
	if (due_at(next) <= now)
		launch(next);
	else
		timer__set(&summarizer.timer, due_at(next) - now, launch_next, NULL);
}

static void request(struct session *session, bool urgent)
{
	struct summaries *state = &session->summaries;

	if (!TAKE(state->pending, true))
		state->pending_since = clock__now(CLOCK_MONOTONIC);
	state->urgent |= urgent;
	summarizer.sup = session->sup;
	timer__set(&summarizer.timer, 0, launch_next, NULL);
}

/* It is urgent once half of what retention keeps is not summed. */
void summaries__note_sealed(struct session *session, uint64_t bytes)
{
	const struct options *options = session->options;
	uint64_t total = session->sup->config->total_size;
	struct summaries *state = &session->summaries;

	if (!is_wanted(session))
		return;
	state->sealed_at = clock__now(CLOCK_MONOTONIC);
	state->new_files++;
	state->new_bytes += bytes;
	request(session,
		(options->keep_files && 2 * state->new_files >= options->keep_files) ||
			(options->keep_size && 2 * state->new_bytes >= options->keep_size) ||
			(total && 8 * state->new_bytes >= total));
}

void summaries__catch_up(struct session *session)
{
	struct history_progress progress;

	if (!is_wanted(session))
		return;
	progress = history_progress__read(AT_FDCWD, session->directory);
	if (!progress.minute_open && !session__count_files(session)->unsummed)
		return;
	/* After a pause, in which the session may be removed or the daemon stopped. */
	if (!session->summaries.held_until)
		session->summaries.held_until = clock__now(CLOCK_MONOTONIC) + 2 * GRACE;
	request(session, true);
}

void summaries__interrupt(const char *name)
{
	if (!summarizer.child || (name && strcmp(name, summarizer.name) != 0))
		return;
	kill(summarizer.child->pid, SIGKILL);
	*summarizer.name = '\0';
}

static json_t *shortfall_json(const struct session *session,
			      const struct history_progress *progress)
{
	char text[sizeof(progress->shortfall) + 64];

	snprintf(text, sizeof(text), "%s%s", progress->shortfall,
		 keep_size(session) == session->options->keep_history ?
			 "" :
			 ", and total-size, of which it gets a quarter");
	return *progress->shortfall ? json__text(text) : NULL;
}

json_t *summaries__status(struct session *session)
{
	const struct summaries *state = &session->summaries;
	struct history_progress progress;

	if (!session->options || !session->options->history)
		return NULL;
	progress = history_progress__read(AT_FDCWD, session->directory);
	return json_pack("{sI sI sI sI sI sI sf so* so*}", "bytes",
			 (json_int_t)MIN(progress.bytes, INT64_MAX), "limit_bytes",
			 (json_int_t)MIN(keep_size(session), INT64_MAX), "since",
			 (json_int_t)(progress.since / SEC), "until",
			 (json_int_t)(progress.until / SEC), "backlog_files",
			 (json_int_t)session__count_files(session)->unsummed, "missed_files",
			 (json_int_t)MIN(progress.missed, INT64_MAX), "cpu_seconds",
			 (double)state->cpu_time / SEC, "error",
			 state->error.code ? json__text(state->error.cause) : NULL, "shortfall",
			 shortfall_json(session, &progress));
}
