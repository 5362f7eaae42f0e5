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

static bool lacks_lane(const struct work *work)
{
	return !work->lane && work->path;
}

static void give_lane(struct work *work, pid_t tid, const char *path, uint64_t lane)
{
	if (lacks_lane(work) && work->tid == tid && !strncmp(work->path, path, PATH_MAX - 1))
		work->lane = lane << 2 | work->apart << 1 | 1;
}

/* The lock is let go meanwhile, so the work may be gone afterwards. */
static void find_lane(struct work_queue *queue, const struct work *work)
{
	char path[PATH_MAX] = "";
	pid_t tid = work->tid;
	uint64_t lane;

	strncat(path, work->path, PATH_MAX - 1);
	pthread_mutex_unlock(&queue->lock);
	lane = queue->lane_of(tid, path);
	pthread_mutex_lock(&queue->lock);
	for (struct running_work *each = queue->running; each; each = each->next)
		give_lane(&each->work, tid, path, lane);
	for (struct work *each = queue->items; each; each = each->next)
		give_lane(each, tid, path, lane);
}

static bool has_run_for(const struct running_work *running, uint64_t time)
{
	return clock__now(CLOCK_MONOTONIC) - running->since >= time;
}

static bool is_held_up(const struct work_queue *queue, const struct work *work, uint64_t patience)
{
	for (const struct running_work *each = queue->running; each; each = each->next)
		if (each->work.lane == work->lane && has_run_for(each, patience))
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
static void run_one(struct work_queue *queue, struct work *work, void (*step)(struct work *))
{
	struct running_work own = { .work = *work, .since = clock__now(CLOCK_MONOTONIC) };

	if (work->path)
		own.work.path = strncat(own.path, work->path, PATH_MAX - 1);
	DL_DELETE(queue->items, work);
	LL_PREPEND(queue->running, &own);
	queue->nr_busy++;
	keep_one_spare(queue);
	if (queue->items && !queue->nr_watching)
		pthread_cond_signal(&queue->wanted);
	pthread_mutex_unlock(&queue->lock);
	step(work);
	pthread_mutex_lock(&queue->lock);
	LL_DELETE(queue->running, &own);
	queue->nr_busy--;
	if (!--queue->pending)
		pthread_cond_broadcast(&queue->emptied);
	if (!queue->after_each)
		return;
	pthread_mutex_unlock(&queue->lock);
	queue->after_each(queue);
	pthread_mutex_lock(&queue->lock);
}

static bool is_on_time(const struct work_queue *queue)
{
	return queue->running && !has_run_for(queue->running, WORK_LATE);
}

static void wait_until_late(struct work_queue *queue)
{
	struct timespec due = clock__timespec(queue->running->since + WORK_LATE);

	queue->nr_watching++;
	pthread_cond_clockwait(&queue->wanted, &queue->lock, CLOCK_MONOTONIC, &due);
	queue->nr_watching--;
}

/* All work that runs is late. False if the rest can only wait for it. */
static bool go_on(struct work_queue *queue)
{
	for (const struct running_work *each = queue->running; each; each = each->next) {
		if (lacks_lane(&each->work)) {
			find_lane(queue, &each->work);
			return true;
		}
	}
	for (struct work *work = queue->items; work; work = work->next) {
		if (queue->running && lacks_lane(work))
			find_lane(queue, work);
		else if (!is_held_up(queue, work, 0))
			run_one(queue, work, work->run);
		else if (work->give_up && is_held_up(queue, work, work->patience))
			run_one(queue, work, work->give_up);
		else
			continue;
		return true;
	}
	return false;
}

static void *run(void *context)
{
	struct work_queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	while (queue->items || !queue->quit) {
		if (queue->items && is_on_time(queue))
			wait_until_late(queue);
		else if (!queue->items || !go_on(queue))
			pthread_cond_wait(&queue->wanted, &queue->lock);
	}
	pthread_cond_signal(&queue->wanted);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int work_queue__start(struct work_queue *queue, work_lane *lane_of)
{
	*queue = (struct work_queue){ .lane_of = lane_of,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .wanted = PTHREAD_COND_INITIALIZER,
				      .emptied = PTHREAD_COND_INITIALIZER };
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
	bool is_watched;

	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->items, work);
	queue->pending++;
	keep_one_spare(queue);
	is_watched = queue->nr_watching && is_on_time(queue);
	pthread_mutex_unlock(&queue->lock);
	if (!is_watched)
		pthread_cond_signal(&queue->wanted);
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

bool work_queue__wait(struct work_queue *queue, uint64_t patience)
{
	struct timespec deadline = clock__timespec(clock__now(CLOCK_MONOTONIC) + patience);
	bool in_time;

	pthread_mutex_lock(&queue->lock);
	while (queue->pending &&
	       !pthread_cond_clockwait(&queue->emptied, &queue->lock, CLOCK_MONOTONIC, &deadline))
		;
	in_time = !queue->pending;
	pthread_mutex_unlock(&queue->lock);
	return in_time;
}
