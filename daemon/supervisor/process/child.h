/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The supervisor's children: forked, joined by a channel, and dead when it is. Only a companion
 * goes on to exec, which closes its channel.
 */
#pragma once

#include "base/json.h"
#include "supervisor/process/rights.h"

/* Where a child finds the descriptor that child__spawn_with() gave it. It outlasts an exec. */
#define CHILD_EXTRA_FD 4

struct child;

struct child_ops {
	const char *title; /* its name in ps */
	/* In the child. Returns 0 or a negative errno. */
	int (*run)(void *context, int channel);
	/* In the supervisor: each message, then the end, with why set unless it exited with 0. */
	void (*message)(void *context, json_t *message);
	void (*exit)(void *context, const struct error *why);
};

/* The handle lasts until exit() is called, or child__disown(). */
int child__spawn(struct child **child, const struct child_ops *ops, enum role role, void *context,
		 struct error *err);
int child__spawn_with(struct child **child, const struct child_ops *ops, enum role role,
		      int extra_fd, void *context, struct error *err);
/* No more calls back. It is still reaped. */
void child__disown(struct child *child);

pid_t child__pid(const struct child *child);
/* Never blocks. Returns 0 or a negative errno. */
int child__send(struct child *child, const json_t *message);
void child__signal(struct child *child, int signal);

/* How many have yet to be reaped. */
unsigned int child__count(void);
