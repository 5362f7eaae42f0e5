/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work that the drain thread has another thread do. To open or read a process's files in /proc can
 * take for as long as that process is stuck in an exec.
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

	struct chore *prev, *next;
	struct chores *chores;
	struct work work;
};

/* It starts zeroed, and takes a thread when the first is sent. */
struct chores {
	struct work_queue queue;
	bool started;
	int fd;
	size_t nr_out;
	pthread_mutex_t lock; /* for the rest */
	struct chore *back;
	bool signalled;
};

/* Returns 0 or a negative errno. */
int chores__send(struct chores *chores, struct chore *chore);
/* Calls done() for those that are back. */
void chores__collect(struct chores *chores, void *context);
/* False if one is stuck: what it uses must then stay. Otherwise all are ready to be collected. */
bool chores__stop(struct chores *chores);

/* Readable when one is back that should not wait; or -1. */
static inline int chores__fd(const struct chores *chores)
{
	return chores->nr_out && chores->started ? chores->fd : -1;
}
