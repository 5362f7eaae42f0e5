/* SPDX-License-Identifier: GPL-2.0-only */
/* The inspector's own side: all that reads a recorded process's memory runs under this. */
#pragma once

#include "code/runtimes/messages.h"

/* Appends the answer. data is aligned for words. The descriptors are taken. */
void inspect(const struct inquiry *inquiry, const void *data, size_t size, int fds[NR_ATTACH_FDS],
	     struct buf *answer);
