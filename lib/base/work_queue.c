// SPDX-License-Identifier: GPL-2.0-only
#include "base/work_queue.h"

#include <utlist.h>

#include "base/clock.h"

static void *run(void *context)
{
	struct errands *errands = context;

	pthread_mutex_lock(&errands->lock);
	while (errands->queue || !errands->quit) {
		struct errand *errand = errands->queue;

		if (!errand) {
			pthread_cond_wait(&errands->changed, &errands->lock);
			continue;
		}
		DL_DELETE(errands->queue, errand);
		pthread_mutex_unlock(&errands->lock);
		errand->run(errand);
		pthread_mutex_lock(&errands->lock);
		errands->done++;
		pthread_cond_broadcast(&errands->changed);
	}
	pthread_mutex_unlock(&errands->lock);
	return NULL;
}

int errands__start(struct errands *errands)
{
	int ret;

	*errands = (struct errands){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
	ret = pthread_create(&errands->thread, NULL, run, errands);
	errands->running = !ret;
	return -ret;
}

void errands__stop(struct errands *errands)
{
	if (!errands->running)
		return;
	pthread_mutex_lock(&errands->lock);
	errands->quit = true;
	pthread_cond_broadcast(&errands->changed);
	pthread_mutex_unlock(&errands->lock);
	pthread_join(errands->thread, NULL);
	errands->running = false;
}

void errands__add(struct errands *errands, struct errand *errand)
{
	pthread_mutex_lock(&errands->lock);
	DL_APPEND(errands->queue, errand);
	errands->added++;
	pthread_mutex_unlock(&errands->lock);
	pthread_cond_broadcast(&errands->changed);
}

uint64_t errands__pending(struct errands *errands)
{
	uint64_t pending;

	pthread_mutex_lock(&errands->lock);
	pending = errands->added - errands->done;
	pthread_mutex_unlock(&errands->lock);
	return pending;
}

bool errands__wait(struct errands *errands, uint64_t patience)
{
	struct timespec deadline = clock__timespec(clock__now(CLOCK_MONOTONIC) + patience);
	uint64_t goal;
	bool done;

	pthread_mutex_lock(&errands->lock);
	goal = errands->added;
	while (errands->done < goal && !pthread_cond_clockwait(&errands->changed, &errands->lock,
							       CLOCK_MONOTONIC, &deadline))
		;
	done = errands->done >= goal;
	pthread_mutex_unlock(&errands->lock);
	return done;
}
