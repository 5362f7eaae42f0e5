/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The supervisor's children: workers, companions, summarizers and jobs. Each is forked, joined by a
 * channel, and dead when the supervisor is. Its last message may be {"result": ..., "error": ...}.
 */
#pragma once

#include "base/json.h"
#include "supervisor/process/rights.h"

/* Where a child finds its channel, which an exec closes, and its extra descriptor, which stays. */
#define CHILD_CHANNEL 3
#define CHILD_EXTRA_FD 4

/* In the child, on a copy of the supervisor's memory. Returns 0 or a negative errno. */
typedef int child_run(void *context, json_t **result, struct error *err);
/* In the supervisor, once, perhaps at once. result may be NULL, and err is NULL on success. */
typedef void child_done(void *context, json_t *result, const struct error *err);

struct child_ops {
	const char *title; /* its name in ps */
	child_run *run;
	child_done *done;
	void (*message)(void *context, json_t *message); /* may be NULL */
};

struct child {
	struct child_ops ops; /* zero it to hear no more: the child is still reaped */
	void *context;
	pid_t pid;
	int channel; /* it never blocks */
	json_t *outcome;
	struct sd_event_source *messages, *end;
};

/* Sets *child unless done has been called already. It lasts until then. extra_fd may be -1. */
void child__spawn(struct child **child, struct child_ops ops, enum role role, int extra_fd,
		  void *context);
/* A job is work that may wait for the disk. Returns its pid, or 0 if it is done already. */
pid_t child__run_job(child_run *run, child_done *done, enum role role, void *context);
/* For run(): becomes one of our programs, named by the first argument. Returns only an error. */
int child__exec(const char *const arguments[], struct error *err);

/* How many have yet to be reaped. */
unsigned int child__count(void);
