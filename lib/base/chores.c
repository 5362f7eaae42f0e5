// SPDX-License-Identifier: GPL-2.0-only
#include "base/chores.h"

#include <stddef.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "base/cleanup.h"

static struct chore *chore_of(struct work *work)
{
	return (struct chore *)((char *)work - offsetof(struct chore, work));
}

static void set_timer(const struct chores *chores, uint64_t span)
{
	timerfd_settime(chores->fd, 0, &(struct itimerspec){ .it_value = clock__timespec(span) },
			NULL);
}

static void bring_back(struct chore *chore, bool is_urgent)
{
	struct chores *chores = chore->chores;

	pthread_mutex_lock(&chores->lock);
	DL_APPEND(chores->back, chore);
	chores->is_urgent |= is_urgent;
	pthread_mutex_unlock(&chores->lock);
}

static void run(struct work *work)
{
	struct chore *chore = chore_of(work);

	bring_back(chore, chore->run(chore));
}

static void give_up(struct work *work)
{
	bring_back(chore_of(work), true);
}

static void tell_sender(struct work_queue *queue)
{
	struct chores *chores = (struct chores *)queue;

	pthread_mutex_lock(&chores->lock);
	if (chores->is_urgent && !TAKE(chores->signalled, true))
		set_timer(chores, 1);
	pthread_mutex_unlock(&chores->lock);
}

int chores__start(struct chores *chores, work_lane *lane_of)
{
	autoclose int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	int ret = fd < 0 ? -errno : work_queue__start(&chores->queue, lane_of);

	if (ret)
		return ret;
	chores->queue.after_each = tell_sender;
	chores->fd = TAKE_FD(fd);
	chores->started = true;
	return 0;
}

int chores__send(struct chores *chores, struct chore *chore)
{
	struct work *work = &chore->work;
	int ret = chores->started ? 0 : chores__start(chores, NULL);

	if (ret)
		return ret;
	chore->chores = chores;
	work->run = run;
	work->give_up = work->patience ? give_up : NULL;
	work->tid = chore->tid;
	if (!work->path && !work->lane)
		work->lane = work__lane_of_process(chore->tid);
	chores->nr_out++;
	work_queue__add(&chores->queue, work);
	return 0;
}

void chores__collect(struct chores *chores, void *context)
{
	struct chore *back, *chore, *next;

	if (!chores->nr_out)
		return;
	pthread_mutex_lock(&chores->lock);
	back = TAKE_PTR(chores->back);
	chores->is_urgent = false;
	if (TAKE(chores->signalled, false) && chores->started)
		set_timer(chores, 0);
	pthread_mutex_unlock(&chores->lock);
	DL_FOREACH_SAFE(back, chore, next) {
		chores->nr_out--;
		chore->done(chore, context);
	}
}

void chores__wake_in(struct chores *chores, uint64_t span)
{
	pthread_mutex_lock(&chores->lock);
	if (!chores->signalled)
		set_timer(chores, span);
	pthread_mutex_unlock(&chores->lock);
}

bool chores__stop(struct chores *chores, uint64_t patience)
{
	if (!chores->started)
		return true;
	if (!work_queue__wait(&chores->queue, patience))
		return false;
	work_queue__stop(&chores->queue);
	close(chores->fd);
	chores->started = false;
	return true;
}
