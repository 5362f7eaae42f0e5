// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/process/outbox.h"

#include <poll.h>
#include <string.h>

#include "base/channel.h"
#include "base/cleanup.h"
#include "base/memory.h"

/* Past this, only replies and the end are kept. Each has the whole status, so little is lost. */
#define MAX_WAITING 1024

struct letter {
	struct work work;
	int channel;
	json_t *message;
};

static void deliver(struct work *work)
{
	autofree struct letter *letter = (struct letter *)work;

	channel__send(letter->channel, letter->message);
	json_decref(letter->message);
}

static bool is_needed(const json_t *message)
{
	return json_object_get(message, "id") || !strcmp(json__string(message, "event"), "ended");
}

static bool start(struct outbox *outbox)
{
	outbox->started = outbox->started || !work_queue__start(&outbox->queue, NULL);
	return outbox->started;
}

void outbox__send(struct outbox *outbox, const json_t *message)
{
	struct work_queue *queue = &outbox->queue;
	struct letter *letter;

	if (queue->pending >= MAX_WAITING && !is_needed(message))
		return;
	if ((!queue->pending && poll(&(struct pollfd){ outbox->channel, POLLOUT, 0 }, 1, 0) > 0) ||
	    (!start(outbox))) {
		channel__send(outbox->channel, message);
		return;
	}
	letter = memory__insist(sizeof(*letter));
	*letter = (struct letter){ { .run = deliver }, outbox->channel, json_deep_copy(message) };
	work_queue__add(queue, &letter->work);
}

void outbox__finish(struct outbox *outbox)
{
	work_queue__stop(&outbox->queue);
}
