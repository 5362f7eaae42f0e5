/* SPDX-License-Identifier: GPL-2.0-only */
/* A worker's messages to its supervisor, which may be stopped, or stuck on the disk. */
#pragma once

#include "base/json.h"
#include "base/work_queue.h"

/* It starts zeroed but for the first. */
struct outbox {
	int channel;
	bool started; /* the queue is, once the channel has been full */
	struct work_queue queue;
};

/* Keeps their order, and never waits. */
void outbox__send(struct outbox *outbox, const json_t *message);
/* Waits until all are sent, or the supervisor has gone. */
void outbox__finish(struct outbox *outbox);
