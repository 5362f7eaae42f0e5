/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread that runs errands in order, for work that may block and must not hold up draining. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The first member of a malloc'ed struct. */
struct errand {
	struct errand *prev, *next;
	/* Does the work and frees the errand. */
	void (*run)(struct errand *errand);
};

struct errands {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct errand *queue;
	uint64_t added, done;
	bool running, quit;
};

/* Returns 0 or a negative errno. */
int errands__start(struct errands *errands);
/* Runs what is queued, then ends the thread. */
void errands__stop(struct errands *errands);

void errands__add(struct errands *errands, struct errand *errand);
uint64_t errands__pending(struct errands *errands);
/* Waits for the errands added so far, but no longer than patience. True if they are done. */
bool errands__wait(struct errands *errands, uint64_t patience);
