// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/errand.h"

#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "system/host/mapped_file.h"

/* The queue grows only while all of its threads hang. */
#define MAX_PENDING 256
#define STOP_PATIENCE (200 * MSEC)

/* Whoever lets go of it last frees it. */
static void put(struct errand *errand)
{
	if (!errand || atomic_fetch_sub(&errand->holders, 1) != 1)
		return;
	if (errand->type->release)
		errand->type->release(errand);
	free(errand);
}

static void give_up(struct work *work)
{
	struct errand *errand = (struct errand *)work;

	errand->over = true;
	put(errand);
}

static void answer(struct work *work)
{
	struct errand *errand = (struct errand *)work;

	if (errand->holders > 1) {
		errand->type->answer(errand);
		errand->answered = true;
	}
	give_up(work);
}

static void wake_in(const struct errands *errands, uint64_t span)
{
	timerfd_settime(errands->timer, 0,
			&(struct itimerspec){ .it_value = clock__timespec(span) }, NULL);
}

static void wake_now(struct work_queue *queue)
{
	wake_in((struct errands *)queue, 1);
}

int errands__ask(struct errands *errands, struct errand *errand)
{
	errand->work.run = answer;
	errand->work.give_up = give_up;
	errand->work.patience = WORK_LATE;
	errand->holders = 2;
	errands->open = errand;
	errands->asked_at = clock__now(CLOCK_MONOTONIC);
	if (errands->queue.pending < MAX_PENDING) {
		wake_in(errands, ERRAND_SLOW);
		work_queue__add(&errands->queue, &errand->work);
	} else {
		give_up(&errand->work);
		wake_now(&errands->queue);
	}
	return -EAGAIN;
}

bool errands__is_over(struct errands *errands)
{
	const struct errand *errand = errands->open;
	uint64_t age = clock__now(CLOCK_MONOTONIC) - errands->asked_at;

	if (errand->over || age >= errand->type->patience)
		return true;
	/* This undoes the wake-up of an answer that has just come, so look once more. */
	wake_in(errands, ERRAND_SLOW - age % ERRAND_SLOW);
	return errand->over;
}

int errands__end(struct errands *errands)
{
	struct errand *errand = TAKE_PTR(errands->open);
	int ret;

	if (!errand->over)
		errands->hung_since = clock__now(CLOCK_MONOTONIC);
	ret = errand->type->take(errand, errand->answered);
	put(errand);
	return ret;
}

int errands__start(struct errands *errands)
{
	int ret = work_queue__start(&errands->queue, mapped_file__mount);

	if (ret)
		return ret;
	errands->queue.after_each = wake_now;
	errands->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	return errands->timer < 0 ? -errno : 0;
}

bool errands__stop(struct errands *errands)
{
	if (!errands->queue.nr_threads)
		return true;
	put(TAKE_PTR(errands->open));
	if (!work_queue__wait(&errands->queue, STOP_PATIENCE))
		return false;
	work_queue__stop(&errands->queue);
	close_fd(&errands->timer);
	return true;
}
