// SPDX-License-Identifier: GPL-2.0-only
/* The supervisor's list of sessions, and each session's list of those who wait for its worker. */
#include "supervisor/session.h"

#include <string.h>
#include <sys/statvfs.h>
#include <utlist.h>

#include "base/channel.h"

struct waiter {
	struct waiter *prev, *next;
	int64_t what;
	waiter_done *done;
	void *context;
};

struct session *session__new(struct supervisor *sup, const char *name)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session || asprintf(&session->directory, "%s/%s", sup->state_dir, name) < 0) {
		free(session);
		return NULL;
	}
	session->sup = sup;
	session->wish = WISH_STOP;
	snprintf(session->name, sizeof(session->name), "%s", name);
	DL_APPEND(sup->sessions, session);
	return session;
}

void session__free(struct session *session)
{
	/* One that is shadowed is in no list. */
	if (session->prev)
		DL_DELETE(session->sup->sessions, session);
	if (session->shadowed) {
		DL_APPEND(session->sup->sessions, session->shadowed);
		session->shadowed->services = TAKE(session->services, (struct services){ 0 });
	}
	services__release(&session->services);
	timer__cancel(&session->timer);
	options__free(session->options);
	json_decref(session->words);
	json_decref(session->command);
	json_decref(session->identity);
	json_decref(session->carried);
	json_decref(session->latest);
	free(session->directory);
	free(session);
}

struct session *session__find(const struct supervisor *sup, const char *name)
{
	struct session *session;

	DL_FOREACH(sup->sessions, session)
		if (!strcmp(session->name, name))
			return session;
	return NULL;
}

uint64_t session__free_floor(const struct session *session)
{
	const struct config *config = session->sup->config;
	struct statvfs fs;

	if (config->floor_bytes || statvfs(session->sup->state_dir, &fs))
		return config->floor_bytes;
	return (uint64_t)((double)fs.f_blocks * (double)fs.f_frsize * config->floor_percent / 100);
}

const struct file_counts *session__count_files(struct session *session)
{
	const struct companion_config *companions = &session->sup->config->companions;

	session_dir__count(session->directory, companions->destinations[DESTINATION_S3].id,
			   &session->files);
	return &session->files;
}

void waiter__add(struct session *session, int64_t what, waiter_done *done, void *context)
{
	struct waiter *waiter = malloc(sizeof(*waiter));
	struct error err;

	if (!waiter) {
		error__oom(&err);
		done(context, session, NULL, &err);
		return;
	}
	*waiter = (struct waiter){ .what = what, .done = done, .context = context };
	DL_APPEND(session->waiters, waiter);
}

void waiter__ask(struct session *session, const char *verb, uint64_t after, waiter_done *done,
		 void *context)
{
	json_int_t id = (json_int_t)++session->last_request;
	autojson json_t *request =
		json_pack("{sI ss sI}", "id", id, "verb", verb, "after_ns", (json_int_t)after);
	int ret = session->worker ? channel__send(session->worker->channel, request) : -ESRCH;
	struct error err;

	/* A closed channel means that the worker's last words are about to be read. */
	if (!ret || ret == -EPIPE || ret == -ECONNRESET) {
		waiter__add(session, id, done, context);
		return;
	}
	error__errno(&err, -ret, "the worker of '%s' takes no requests", session->name);
	done(context, session, NULL, &err);
}

void waiter__resolve(struct session *session, int64_t what, const json_t *message,
		     const struct error *err)
{
	struct waiter *waiter, *next, *due = NULL;

	DL_FOREACH_SAFE(session->waiters, waiter, next) {
		if (what == AWAIT_ANY_REPLY ? waiter->what > 0 : waiter->what == what) {
			DL_DELETE(session->waiters, waiter);
			DL_APPEND(due, waiter);
		}
	}
	DL_FOREACH_SAFE(due, waiter, next) {
		waiter->done(waiter->context, session, message, err);
		free(waiter);
	}
}

void waiter__cancel(struct session *session, const void *context)
{
	struct waiter *waiter, *next;

	DL_FOREACH_SAFE(session->waiters, waiter, next) {
		if (waiter->context == context) {
			DL_DELETE(session->waiters, waiter);
			free(waiter);
		}
	}
}
