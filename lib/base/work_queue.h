/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread that runs work in order, for work that may block and must not hold up draining. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The first member of a malloc'ed struct. */
struct work {
	struct work *prev, *next;
	/* Does the work and frees the work. */
	void (*run)(struct work *work);
};

struct work_queue {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct work *items;
	uint64_t added, done;
	bool running, quit;
};

/* Returns 0 or a negative errno. */
int work_queue__start(struct work_queue *queue);
/* Runs what is queued, then ends the thread. */
void work_queue__stop(struct work_queue *queue);

void work_queue__add(struct work_queue *queue, struct work *work);
uint64_t work_queue__pending(struct work_queue *queue);
/* Waits for the work added so far, but no longer than patience. True if they are done. */
bool work_queue__wait(struct work_queue *queue, uint64_t patience);
