// SPDX-License-Identifier: GPL-2.0-only
#include "base/work_queue.h"

#include <utlist.h>

#include "base/clock.h"

static void *run(void *context)
{
	struct work_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (queue->items || !queue->quit) {
		struct work *work = queue->items;

		if (!work) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}
		DL_DELETE(queue->items, work);
		pthread_mutex_unlock(&queue->lock);
		work->run(work);
		pthread_mutex_lock(&queue->lock);
		queue->done++;
		pthread_cond_broadcast(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int work_queue__start(struct work_queue *queue)
{
	int ret;

	*queue = (struct work_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				      .changed = PTHREAD_COND_INITIALIZER };
	ret = pthread_create(&queue->thread, NULL, run, queue);
	queue->running = !ret;
	return -ret;
}

void work_queue__stop(struct work_queue *queue)
{
	if (!queue->running)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->quit = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	queue->running = false;
}

void work_queue__add(struct work_queue *queue, struct work *work)
{
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->items, work);
	queue->added++;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
}

uint64_t work_queue__pending(struct work_queue *queue)
{
	uint64_t pending;

	pthread_mutex_lock(&queue->lock);
	pending = queue->added - queue->done;
	pthread_mutex_unlock(&queue->lock);
	return pending;
}

bool work_queue__wait(struct work_queue *queue, uint64_t patience)
{
	struct timespec deadline = clock__timespec(clock__now(CLOCK_MONOTONIC) + patience);
	uint64_t goal;
	bool done;

	pthread_mutex_lock(&queue->lock);
	goal = queue->added;
	while (queue->done < goal &&
	       !pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline))
		;
	done = queue->done >= goal;
	pthread_mutex_unlock(&queue->lock);
	return done;
}
