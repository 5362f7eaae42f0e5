/* SPDX-License-Identifier: GPL-2.0-only */
/* Requests that wait for a session's worker. */
#pragma once

#include "base/json.h"

struct session;

/* What to wait for, besides the reply to a request, whose ids count from 1. */
#define AWAIT_START 0
#define AWAIT_END (-1)
#define AWAIT_ANY_REPLY (-2)

/* message is the worker's, or NULL. err is NULL on success. It must not free the session. */
typedef void waiter_done(void *context, struct session *session, const json_t *message,
			 const struct error *err);

/* With either of these, done is called exactly once, perhaps at once, unless it is cancelled. */
void waiter__add(struct session *session, int64_t what, waiter_done *done, void *context);
void waiter__ask(struct session *session, const char *verb, uint64_t after, waiter_done *done,
		 void *context);

void waiter__resolve(struct session *session, int64_t what, const json_t *message,
		     const struct error *err);
void waiter__cancel(struct session *session, const void *context);
