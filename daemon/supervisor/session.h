/* SPDX-License-Identifier: GPL-2.0-only */
/* A session as the supervisor sees it: what it is meant to do, and the worker that does it. */
#pragma once

#include "store/store.h"
#include "supervisor/process/child.h"
#include "supervisor/services.h"
#include "supervisor/supervisor.h"

enum session_origin {
	ORIGIN_CLIENT,
	ORIGIN_CONFIG,
	ORIGIN_RETIRED, /* gone from the config; kept so that its files still expire */
};

/* What it has been asked to do, which outlasts the daemon. */
enum session_wish {
	WISH_RECORD,
	WISH_PAUSE,
	WISH_STOP
};

/* What it is doing about that. Only advance() in lifecycle.c changes it. */
enum session_state {
	SESSION_IDLE,
	SESSION_BACKING_OFF, /* its worker has failed, and the next is to come */
	/* The others have a worker. */
	SESSION_STARTING,
	SESSION_RUNNING,
	/* In these it has been told to stop. */
	SESSION_ABORTING, /* before it had begun to sample */
	SESSION_ENDING,
	SESSION_OUTDATED, /* its options have been replaced, so what it says no longer counts */
};

/* What summaries.c knows of a session. Times are monotonic. */
struct summaries {
	bool pending, urgent;
	bool checked; /* for damage, since the daemon started */
	uint64_t pending_since, sealed_at, rests_until, gathers_until, held_until;
	uint64_t new_files, new_bytes; /* since the last run began */
	uint64_t cpu_time;
	unsigned int failures; /* in a row */
	struct error error;    /* of the last run */
};

struct session {
	struct supervisor *sup;
	struct session *prev, *next;
	char name[SESSION_NAME_MAX + 1];
	char *directory;

	/* What its state files hold. Times are wall clock. */
	enum session_origin origin;
	enum session_wish wish;
	json_t *words, *command;
	json_t *identity;    /* of its processes; see tasks.h */
	uint64_t started_at; /* 0 until a worker has begun to sample */
	uint64_t ends_at;    /* 0 for no end */
	char reason[32];     /* why it stopped */
	json_t *carried;     /* the status that earlier workers add up to */
	uint64_t restarts;
	struct error error; /* the latest failure; its code is 0 if there was none */
	bool unsaved[2], unsynced[2], syncing[2]; /* the next version of each of the two files */

	struct options *options; /* NULL if the stored words no longer parse */
	/* A client's start leaves no trace unless it works; until then it shadows its namesake. */
	bool provisional;
	struct session *shadowed;
	pid_t held_command;

	enum session_state state;
	struct child *worker;
	json_t *latest;	       /* the worker's last status */
	bool swept;	       /* housekeeping has been asked for since it sealed its first file */
	uint64_t launched_at;  /* monotonic */
	unsigned int failures; /* in a row */
	struct timer timer;    /* with a worker, for its start or end; without, for the next try */
	uint64_t last_request;
	struct waiter *waiters;
	struct summaries summaries;
	struct services services; /* they outlast its options, and go to a namesake */

	struct file_counts files; /* as they were last counted */
};

/* Adds a stopped session with no options to the supervisor. NULL if memory is short. */
struct session *session__new(struct supervisor *sup, const char *name);
/* It must have no worker. */
void session__free(struct session *session);
struct session *session__find(const struct supervisor *sup, const char *name);
const struct file_counts *session__count_files(struct session *session);
/* The config's free-floor in bytes, for the file system that the session is on. */
uint64_t session__free_floor(const struct session *session);

static inline bool session__is_over(const struct session *session)
{
	return session->wish == WISH_STOP && !session->worker;
}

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
