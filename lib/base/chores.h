/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work that the drain thread has another thread do, and takes back later. A file can keep its
 * reader waiting for its mount, and one in /proc for as long as its process is stuck in an exec.
 */
#pragma once

#include "base/work_queue.h"

/* The first member of a struct of the sender's, who sets the first group. */
struct chore {
	/* On another thread. False if the result can wait for the next pass. */
	bool (*run)(struct chore *chore);
	/* Back on the sender's, where it also frees the chore. */
	void (*done)(struct chore *chore, void *context);
	pid_t tid; /* one that is stuck holds up only the others with its tid */
	/* It may have a path or a lane to go by instead. After its patience it comes back undone.
	 */
	struct work work;

	struct chore *prev, *next;
	struct chores *chores;
};

/* It starts zeroed. */
struct chores {
	struct work_queue queue;
	bool started;
	int fd; /* a timer */
	size_t nr_out;
	pthread_mutex_t lock; /* for the rest */
	struct chore *back;
	bool is_urgent, signalled;
};

/* These return 0 or a negative errno. If none has a path, the first to be sent can start it. */
int chores__start(struct chores *chores, work_lane *lane_of);
int chores__send(struct chores *chores, struct chore *chore);
/* Calls done() for those that are back. If one has set the timer off, that is switched off. */
void chores__collect(struct chores *chores, void *context);
/* Sets the timer, unless one that is back has set it off. 0 switches it off. */
void chores__wake_in(struct chores *chores, uint64_t span);
/* False if one is stuck: what it uses must then stay. Otherwise all are ready to be collected. */
bool chores__stop(struct chores *chores, uint64_t patience);

/* Readable when one is back that should not wait; or -1. */
static inline int chores__fd(const struct chores *chores)
{
	return chores->nr_out && chores->started ? chores->fd : -1;
}
