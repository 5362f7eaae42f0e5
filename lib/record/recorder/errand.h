/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Has a chore find out what a file or another process may keep us waiting for. One errand is open
 * at a time, and the pipeline holds all records meanwhile, so that the answer meets the task table
 * that the question came from. All calls are the drain thread's, and none waits.
 */
#pragma once

#include "base/chores.h"

struct errand;

struct errand_type {
	uint64_t patience;
	/* On the other thread. It may still run when the session has ended. */
	void (*answer)(struct errand *errand);
	/* Puts the answer, or its lack, in the task table. Returns 0 or -ENOMEM. */
	int (*take)(struct errand *errand, bool answered);
	/* Just before it is freed. May be NULL. */
	void (*release)(struct errand *errand);
};

/* The first member of a malloc'ed struct. The caller gives the type, and the chore its lane. */
struct errand {
	struct chore chore;
	const struct errand_type *type;
	bool answered, is_back;
};

struct errands {
	struct chores chores; /* its owner starts them */
	struct errand *open;  /* or NULL */
	uint64_t asked_at;    /* these two are by CLOCK_MONOTONIC */
	uint64_t hung_since;  /* when an answer last failed to come in time */
};

/* An answer takes microseconds, or for a new file milliseconds. After this long it is slow. */
#define ERRAND_SLOW (50 * MSEC)

/* False if a thread hangs, so that it cannot be ended. */
bool errands__stop(struct errands *errands);

/* Takes over the errand. Gives -EAGAIN, for the caller to pass up to the pipeline. */
int errands__ask(struct errands *errands, struct errand *errand);
/* Whether the open errand has nothing more to wait for. */
bool errands__is_over(struct errands *errands);
/* Ends the open errand, with or without an answer. Returns 0 or -ENOMEM. */
int errands__end(struct errands *errands);

/* Readable when it is time to look at the open errand again; -1 while there is none. */
static inline int errands__fd(const struct errands *errands)
{
	return errands->open ? errands->chores.fd : -1;
}

/* What had no answer is asked again only by a sample of a later round. A round is about 17 ms. */
static inline uint32_t errand__round(uint64_t time)
{
	return (uint32_t)(time >> 23) | 1;
}
