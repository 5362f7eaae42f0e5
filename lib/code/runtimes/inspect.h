/* SPDX-License-Identifier: GPL-2.0-only */
/* What runs in the inspector, perfrecd-memory. */
#pragma once

#include "code/runtimes/messages.h"

/* Appends the answer to one inquiry. data is aligned for words. An attach takes the descriptors. */
void inspect(const struct inquiry *inquiry, const void *data, int fds[NR_ATTACH_FDS],
	     struct frame_names *out);

/* The helper's answer(). Its first request has only the descriptor of the batch_memory. */
void inspect_batch(const void *request, size_t size, int fds[PACKET_FDS], struct buf *result);
