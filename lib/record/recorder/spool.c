// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/spool.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "record/recorder/spool_file.h"

#define RETRY_INTERVAL (250 * MSEC)
/* What a job is taken to hold beside its bytes, so that small ones too fill the queue. */
#define JOB_WEIGHT 4096
/* Writes come at least this often, so a record may be this old when it is written. */
#define WRITE_INTERVAL SEC

struct spool {
	uint64_t sync_delay; /* from a write */
	int news;
	pthread_t thread;
	bool running;

	/* The thread's own, while it runs. */
	struct spool_file file;
	struct buf receipt;	 /* for the safe part of the file */
	struct buf last_receipt; /* for all of it, if that is more */
	uint64_t sync_due;	 /* 0 if nothing waits for one */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct spool_job *queue;
	struct spool_job *sealed;
	struct spool_state state;
	bool quit;
};

static void job__release(struct spool_job *job)
{
	buf__release(&job->bytes);
	buf__release(&job->receipt);
	header__free(job->header);
}

static void job__free(struct spool_job *job)
{
	job__release(job);
	free(job);
}

static void confirm_receipts(struct spool *spool)
{
	const struct spool_file *file = &spool->file;

	if (file->cut)
		buf__release(&spool->last_receipt);
	if (!spool->last_receipt.size || file->safe.size != file->written.size)
		return;
	buf__release(&spool->receipt);
	spool->receipt = TAKE(spool->last_receipt, (struct buf){ 0 });
}

static int perform(struct spool *spool, struct spool_job *job, struct error *err)
{
	struct spool_file *file = &spool->file;
	int ret = 0;

	if (job->kind == JOB_RECOVER) {
		store__recover_all(file->store);
		job->time = store__last_write(file->store);
		return 0;
	}
	if (job->kind == JOB_BEGIN)
		return spool_file__begin(file, job->time, &job->bytes, err);
	if (job->kind == JOB_WRITE) {
		ret = spool_file__append(file, &job->bytes, err);
		if (ret)
			return ret;
		buf__release(&spool->last_receipt);
		spool->last_receipt = TAKE(job->receipt, (struct buf){ 0 });
		if (!spool->sync_due)
			spool->sync_due = clock__now(CLOCK_MONOTONIC) + spool->sync_delay;
		return 0;
	}

	if (job->kind == JOB_SEAL) {
		if (job->header)
			ret = spool_file__seal(file, job->header, err);
		else
			spool_file__discard(file);
		spool->sync_due = 0;
		memcpy(job->name, file->name, sizeof(job->name));
	}
	/* A file that cannot be deleted is no reason to stop: the next turn tries again. */
	if (!ret && file->store)
		store__retain(file->store, err);
	return ret;
}

/* Does a job, or else a sync. */
static int take_step(struct spool *spool, struct spool_job *job, struct error *err)
{
	int ret = spool_file__repair(&spool->file, err);

	if (!ret)
		ret = job ? perform(spool, job, err) : spool_file__sync(&spool->file, err);
	confirm_receipts(spool);
	return ret;
}

static bool may_pass(const struct spool *spool, int code)
{
	return spool->file.store && (code == ENOSPC || code == EDQUOT || code == EIO ||
				     code == EROFS || code == ENFILE || code == ENOMEM);
}

/* Shows the outcome of a step to the other thread. The lock is held. */
static void report(struct spool *spool, int result, const struct error *err)
{
	struct spool_state *state = &spool->state;
	bool was_stalled = state->stalled;

	state->stalled = result && may_pass(spool, -result);
	state->failed = result && !state->stalled;
	if (result)
		state->trouble = *err;
	snprintf(state->open_name, sizeof(state->open_name), "%s",
		 spool->file.fd >= 0 ? spool->file.name : "");
	if (spool->file.store)
		store__usage(spool->file.store, &state->usage);

	if (state->failed || state->stalled != was_stalled || spool->sealed)
		eventfd_write(spool->news, 1);
	pthread_cond_broadcast(&spool->changed);
}

static void finish_job(struct spool *spool, struct spool_job *job)
{
	if (job->kind == JOB_RECOVER) {
		spool->state.recovering = false;
		spool->state.earlier_write = job->time;
		eventfd_write(spool->news, 1);
	}
	DL_DELETE(spool->queue, job);
	spool->state.backlog -= job->bytes.size + JOB_WEIGHT;
	if (job->header && spool->file.store)
		DL_APPEND(spool->sealed, job);
	else
		job__free(job);
}

static int wait_until(struct spool *spool, uint64_t time)
{
	struct timespec deadline = clock__timespec(time);

	if (!time)
		return pthread_cond_wait(&spool->changed, &spool->lock);
	return pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &deadline);
}

static void *run(void *context)
{
	struct spool *spool = context;

	pthread_mutex_lock(&spool->lock);
	while (!spool->quit && !spool->state.failed) {
		/* A sync that is due before the next write is not worth a wake-up of its own. */
		uint64_t soon = clock__now(CLOCK_MONOTONIC) + (spool->queue ? 0 : WRITE_INTERVAL);
		bool must_sync = spool->sync_due && spool->sync_due <= soon;
		struct spool_job *job = must_sync ? NULL : spool->queue;
		struct error err;
		uint64_t retry;
		int ret;

		if (!job && !must_sync) {
			wait_until(spool, spool->sync_due);
			continue;
		}
		pthread_mutex_unlock(&spool->lock);
		ret = take_step(spool, job, &err);
		pthread_mutex_lock(&spool->lock);

		if (!ret && job)
			finish_job(spool, job);
		if (!ret && !job)
			spool->sync_due = 0;
		/* A sync that works says nothing about a write that is still waiting. */
		if (ret || job || !spool->queue)
			report(spool, ret, &err);
		retry = clock__now(CLOCK_MONOTONIC) + RETRY_INTERVAL;
		while (ret && spool->state.stalled && !spool->quit && !wait_until(spool, retry))
			;
	}
	pthread_mutex_unlock(&spool->lock);
	return NULL;
}

int spool__open(struct spool **opened, const struct spool_config *config, struct error *err)
{
	CLEANUP(spool__close) struct spool *spool = malloc(sizeof(*spool));
	uint64_t interval = config->sync_interval;
	int ret;

	if (!spool)
		return error__oom(err);
	*spool = (struct spool){ .sync_delay = interval - MIN(WRITE_INTERVAL, interval * 9 / 10),
				 .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .file = { .directory = config->directory, .fd = -1 },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	if (spool->news < 0)
		return error__errno(err, errno, "cannot make an eventfd");
	if (config->directory) {
		ret = store__claim(&spool->file.store, config->directory, &config->retention, err);
		if (ret)
			return ret;
		store__usage(spool->file.store, &spool->state.usage);
		spool->state.recovering = spool->state.usage.left_open;
		spool->state.earlier_write = store__last_write(spool->file.store);
	}
	ret = pthread_create(&spool->thread, NULL, run, spool);
	if (ret)
		return error__errno(err, ret, "cannot start the writing thread");
	spool->running = true;
	*opened = TAKE_PTR(spool);
	return 0;
}

static void stop_thread(struct spool *spool)
{
	if (TAKE(spool->running, false)) {
		pthread_mutex_lock(&spool->lock);
		spool->quit = true;
		pthread_cond_broadcast(&spool->changed);
		pthread_mutex_unlock(&spool->lock);
		pthread_join(spool->thread, NULL);
	}
}

const struct buf *spool__abandon(struct spool *spool)
{
	struct error ignored;

	stop_thread(spool);
	/* Even if the last retry worked, the rest of the queue is lost to that trouble. */
	spool->state.stalled = spool->queue && !spool->state.failed;
	/* Twice, as it is the second that writes again after a failure of the first. */
	if (spool_file__sync(&spool->file, &ignored))
		spool_file__sync(&spool->file, &ignored);
	confirm_receipts(spool);
	return &spool->receipt;
}

int spool__salvage(struct spool *spool, uint64_t number, const struct buf *records)
{
	struct error err;
	int ret = spool_file__salvage(&spool->file, records, &err);
	struct spool_job *job;

	if (ret && spool->file.fd >= 0) {
		error__prefix(&err, "the last file is not sealed, so samples that count as kept "
				    "may be lost too");
		spool->state.trouble = err;
	}
	if (ret)
		return ret;
	job = calloc(1, sizeof(*job));
	if (!job)
		return -ENOMEM;
	job->number = number;
	memcpy(job->name, spool->file.name, sizeof(job->name));
	DL_APPEND(spool->sealed, job);
	spool->state.open_name[0] = '\0';
	store__usage(spool->file.store, &spool->state.usage);
	return 0;
}

void spool__close(struct spool *spool)
{
	struct spool_job *job, *next;

	if (!spool)
		return;
	stop_thread(spool);
	DL_CONCAT(spool->queue, spool->sealed);
	DL_FOREACH_SAFE(spool->queue, job, next)
		job__free(job);
	buf__release(&spool->receipt);
	buf__release(&spool->last_receipt);
	spool_file__release(&spool->file);
	store__close(spool->file.store);
	close_fd(&spool->news);
	free(spool);
}

int spool__submit(struct spool *spool, struct spool_job given)
{
	struct spool_job *job = malloc(sizeof(*job));

	if (!job) {
		job__release(&given);
		return -ENOMEM;
	}
	*job = given;
	pthread_mutex_lock(&spool->lock);
	/* Recovery needs no new space, so it must not wait behind a job that does. */
	if (job->kind == JOB_RECOVER)
		DL_PREPEND(spool->queue, job);
	else
		DL_APPEND(spool->queue, job);
	spool->state.backlog += job->bytes.size + JOB_WEIGHT;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_broadcast(&spool->changed);
	return 0;
}

int spool__news_fd(const struct spool *spool)
{
	return spool->news;
}

bool spool__take_sealed(struct spool *spool, uint64_t *number, char name[STORE_NAME_MAX])
{
	struct spool_job *job;
	eventfd_t count;

	pthread_mutex_lock(&spool->lock);
	job = spool->sealed;
	if (job)
		DL_DELETE(spool->sealed, job);
	else
		eventfd_read(spool->news, &count);
	pthread_mutex_unlock(&spool->lock);
	if (!job)
		return false;
	*number = job->number;
	memcpy(name, job->name, sizeof(job->name));
	job__free(job);
	return true;
}

struct spool_state spool__state(struct spool *spool)
{
	struct spool_state state;

	pthread_mutex_lock(&spool->lock);
	state = spool->state;
	pthread_mutex_unlock(&spool->lock);
	return state;
}

bool spool__wait(struct spool *spool)
{
	/* Trouble that has just passed gets the one retry that shows it. */
	uint64_t deadline = clock__now(CLOCK_MONOTONIC) + 2 * RETRY_INTERVAL;
	bool done;

	pthread_mutex_lock(&spool->lock);
	while (spool->queue && !spool->state.failed)
		if (wait_until(spool, spool->state.stalled ? deadline : 0) && spool->state.stalled)
			break;
	done = !spool->queue;
	pthread_mutex_unlock(&spool->lock);
	return done;
}
