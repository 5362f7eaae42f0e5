// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/chores.h"

#include <stddef.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/cleanup.h"

#define STOP_PATIENCE SEC

static uint64_t lane_of(pid_t tid, const char *path)
{
	(void)path;
	return tid;
}

static void run(struct work *work)
{
	struct chore *chore = (struct chore *)((char *)work - offsetof(struct chore, work));
	struct chores *chores = chore->chores;
	bool is_urgent = chore->run(chore);

	pthread_mutex_lock(&chores->lock);
	DL_APPEND(chores->back, chore);
	if (is_urgent && !TAKE(chores->signalled, true))
		eventfd_write(chores->fd, 1);
	pthread_mutex_unlock(&chores->lock);
}

int chores__send(struct chores *chores, struct chore *chore)
{
	if (!chores->started) {
		autoclose int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		int ret = fd < 0 ? -errno : work_queue__start(&chores->queue, lane_of);

		if (ret)
			return ret;
		chores->fd = TAKE_FD(fd);
		chores->started = true;
	}
	chore->chores = chores;
	chore->work = (struct work){ .run = run, .tid = chore->tid, .path = "/proc" };
	chores->nr_out++;
	work_queue__add(&chores->queue, &chore->work);
	return 0;
}

void chores__collect(struct chores *chores, void *context)
{
	struct chore *back, *chore, *next;

	if (!chores->nr_out)
		return;
	pthread_mutex_lock(&chores->lock);
	back = TAKE_PTR(chores->back);
	if (TAKE(chores->signalled, false) && chores->started)
		eventfd_read(chores->fd, &(eventfd_t){ 0 });
	pthread_mutex_unlock(&chores->lock);
	DL_FOREACH_SAFE(back, chore, next) {
		chores->nr_out--;
		chore->done(chore, context);
	}
}

bool chores__stop(struct chores *chores)
{
	if (!chores->started)
		return true;
	if (!work_queue__wait(&chores->queue, STOP_PATIENCE))
		return false;
	work_queue__stop(&chores->queue);
	close(chores->fd);
	chores->started = false;
	return true;
}
