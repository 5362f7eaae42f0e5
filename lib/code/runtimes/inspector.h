/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The process that reads other processes' memory for the recorder: perfrecd-memory. It starts when
 * it is first needed. It can hang on a process's page fault, so no call waits long for it.
 */
#pragma once

#include "code/runtimes/messages.h"

/* It starts zeroed. */
struct inspector {
	pid_t pid;
	int socket;
	uint64_t life;	     /* rises when one ends, and takes all that it knew with it */
	uint64_t late_since; /* when the answer that is still due was asked for; or 0 */
	uint64_t next_start;
	uint8_t *answer;
};

/*
 * fds is NULL but for an attach. The answer lasts until the next call. Returns 0, -ETIMEDOUT while
 * the inspector is behind, or another negative errno if there is none.
 */
int inspector__ask(struct inspector *inspector, const struct inquiry *inquiry, const void *data,
		   size_t size, const int *fds, struct answer *answer);
void inspector__stop(struct inspector *inspector);
