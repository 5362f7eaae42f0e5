/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The helper that reads other processes' memory for the recorder: perfrecd-memory. It starts when
 * it is first needed. It can hang on a process's page fault, so no call waits long for it.
 */
#pragma once

#include "code/runtimes/messages.h"

extern struct helper inspector;

/*
 * For one thread. fds is NULL but for an attach. The answer lasts until the next call. Returns 0,
 * -ETIMEDOUT while the inspector is behind, or another negative errno if there is none.
 */
int inspector__ask(const struct inquiry *inquiry, const void *data, size_t size, const int *fds,
		   struct answer *answer);

/* The child's side, which appends the answer. data is aligned for words. It takes the descriptors.
 */
void inspect(const struct inquiry *inquiry, const void *data, size_t size, int fds[NR_ATTACH_FDS],
	     struct buf *answer);
