// SPDX-License-Identifier: GPL-2.0-only
#include "base/work_queue.h"

#include <string.h>
#include <utlist.h>

#include "base/cleanup.h"

/* With a copy of the work, which frees itself. */
struct running_work {
	struct running_work *next;
	struct work work;
	char path[PATH_MAX];
	uint64_t since;
	bool told;
};

static uint64_t lane_of(const struct work_queue *queue, struct work *work)
{
	if (!work->lane && work->path)
		work->lane = queue->lane_of(work->tid, work->path) << 2 | work->apart << 1 | 1;
	return work->lane;
}

static bool has_run_for(const struct running_work *running, uint64_t time)
{
	return clock__now(CLOCK_MONOTONIC) - running->since >= time;
}

static bool is_held_up(const struct work_queue *queue, struct work *work, uint64_t patience)
{
	for (struct running_work *each = queue->running; each; each = each->next)
		if (has_run_for(each, patience) &&
		    lane_of(queue, &each->work) == lane_of(queue, work))
			return true;
	return false;
}

static void *run(void *context);

static int add_thread(struct work_queue *queue)
{
	int ret = pthread_create(&queue->threads[queue->nr_threads], NULL, run, queue);

	queue->nr_threads += !ret;
	return -ret;
}

static void keep_one_spare(struct work_queue *queue)
{
	if (queue->items && queue->nr_busy == queue->nr_threads &&
	    queue->nr_threads < WORK_QUEUE_THREADS && !queue->quit)
		add_thread(queue);
}

/* The lock is held before and after. */
static void run_one(struct work_queue *queue, struct work *work)
{
	struct running_work own = { .work = *work, .since = clock__now(CLOCK_MONOTONIC) };

	if (work->path)
		own.work.path = strncat(own.path, work->path, PATH_MAX - 1);
	DL_DELETE(queue->items, work);
	LL_PREPEND(queue->running, &own);
	queue->nr_busy++;
	keep_one_spare(queue);
	/* Another thread watches whether this work gets late. */
	if (queue->items)
		pthread_cond_signal(&queue->wanted);
	pthread_mutex_unlock(&queue->lock);
	work->run(work);
	pthread_mutex_lock(&queue->lock);
	LL_DELETE(queue->running, &own);
	queue->nr_busy--;
	queue->pending--;
	pthread_cond_broadcast(&queue->finished);
}

static void *run(void *context)
{
	struct work_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (queue->items || !queue->quit) {
		struct work *work = queue->items;

		if (work && queue->running && !has_run_for(queue->running, WORK_LATE)) {
			struct timespec due = clock__timespec(queue->running->since + WORK_LATE);

			pthread_cond_clockwait(&queue->wanted, &queue->lock, CLOCK_MONOTONIC, &due);
			continue;
		}
		while (work && is_held_up(queue, work, 0))
			work = work->next;
		if (work)
			run_one(queue, work);
		else
			pthread_cond_wait(&queue->wanted, &queue->lock);
	}
	pthread_cond_broadcast(&queue->wanted);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int work_queue__start(struct work_queue *queue, work_lane *find_lane)
{
	*queue = (struct work_queue){ .lane_of = find_lane,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .wanted = PTHREAD_COND_INITIALIZER,
				      .finished = PTHREAD_COND_INITIALIZER };
	return add_thread(queue);
}

void work_queue__stop(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->quit = true;
	pthread_cond_broadcast(&queue->wanted);
	pthread_mutex_unlock(&queue->lock);
	for (size_t i = 0; i < queue->nr_threads; i++)
		pthread_join(queue->threads[i], NULL);
	queue->nr_threads = 0;
}

void work_queue__add(struct work_queue *queue, struct work *work)
{
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->items, work);
	queue->pending++;
	keep_one_spare(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->wanted);
}

bool work_queue__is_held_up(struct work_queue *queue, struct work *work, uint64_t patience)
{
	bool held_up;

	pthread_mutex_lock(&queue->lock);
	held_up = is_held_up(queue, work, patience);
	pthread_mutex_unlock(&queue->lock);
	return held_up;
}

bool work_queue__take_overdue(struct work_queue *queue, uint64_t patience, char path[PATH_MAX])
{
	*path = '\0';
	pthread_mutex_lock(&queue->lock);
	for (struct running_work *each = queue->running; each && !*path; each = each->next)
		if (has_run_for(each, patience) && !TAKE(each->told, true))
			memcpy(path, each->path, PATH_MAX);
	pthread_mutex_unlock(&queue->lock);
	return *path;
}

bool work_queue__wait_for(struct work_queue *queue, const atomic_bool *done, uint64_t patience)
{
	struct timespec deadline = clock__timespec(clock__now(CLOCK_MONOTONIC) + patience);
	bool in_time;

	pthread_mutex_lock(&queue->lock);
	while (queue->pending && !*done &&
	       !pthread_cond_clockwait(&queue->finished, &queue->lock, CLOCK_MONOTONIC, &deadline))
		;
	in_time = !queue->pending || *done;
	pthread_mutex_unlock(&queue->lock);
	return in_time;
}

bool work_queue__wait(struct work_queue *queue, uint64_t patience)
{
	atomic_bool never = false;

	return work_queue__wait_for(queue, &never, patience);
}
