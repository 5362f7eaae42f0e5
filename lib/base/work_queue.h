/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs work on files, which may block and must not hold up draining. It runs one at a time and in
 * order, until one is late. Then another thread goes on with those of other lanes, so a file system
 * that hangs holds up only the work on its own files.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/clock.h"

/* Work on a file that has taken this long may hang in its file system. */
#define WORK_LATE (100 * MSEC)
#define WORK_QUEUE_THREADS 32

/* The first member of a malloc'ed struct. */
struct work {
	struct work *prev, *next;
	/* Does the work and frees the work. */
	void (*run)(struct work *work);
	/* If not NULL, it takes the place of run() behind work that has run for patience. */
	void (*give_up)(struct work *work);
	uint64_t patience;
	/* The file that decides its lane, as that thread sees it. All with no path share a lane. */
	pid_t tid;
	const char *path;
	bool apart;    /* it has a lane beside that one */
	uint64_t lane; /* 0 until that matters */
};

/* For work with no path that waits for a process. */
static inline uint64_t work__lane_of_process(pid_t pid)
{
	return (uint64_t)pid << 1;
}

typedef uint64_t work_lane(pid_t tid, const char *path);

struct work_queue {
	work_lane *lane_of;
	/* May be set before the first work. The thread that calls it is free for the next one. */
	void (*after_each)(struct work_queue *queue);
	pthread_t threads[WORK_QUEUE_THREADS];
	size_t nr_threads, nr_busy, nr_watching;
	pthread_mutex_t lock;
	pthread_cond_t wanted, emptied;
	struct work *items;
	struct running_work *running; /* the latest first */
	_Atomic uint64_t pending;     /* queued or running; any thread may read it */
	bool quit;
};

/* Returns 0 or a negative errno. */
int work_queue__start(struct work_queue *queue, work_lane *lane_of);
/* Runs what is queued, then ends the threads. It need not have been started. */
void work_queue__stop(struct work_queue *queue);

/* It never waits, since the lock is not held during anything that may. */
void work_queue__add(struct work_queue *queue, struct work *work);
/* Gives the path of work that has run for that long, once for each. */
bool work_queue__take_overdue(struct work_queue *queue, uint64_t patience, char path[PATH_MAX]);
/* Waits until no work is left, but no longer than patience. True if none is. */
bool work_queue__wait(struct work_queue *queue, uint64_t patience);
