// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/waiter.h"

#include <utlist.h>

#include "base/channel.h"
#include "supervisor/session.h"

struct waiter {
	struct waiter *prev, *next;
	int64_t what;
	waiter_done *done;
	void *context;
};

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
