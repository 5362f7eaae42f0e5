// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/spool.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "record/recorder/file_sink.h"

#define RETRY_INTERVAL (250 * MSEC)
/* What a job is taken to hold beside its bytes, so that small ones too fill the queue. */
#define JOB_WEIGHT 4096

enum job_kind {
	JOB_BEGIN,
	JOB_WRITE,
	JOB_SEAL,
	JOB_RETAIN,
	JOB_RECOVER
};

struct job {
	struct job *prev, *next;
	enum job_kind kind;
	struct buf bytes;
	struct buf receipt;
	struct header *header;
	uint64_t number; /* of the file to seal, or the time at which to begin one */
	char name[STORE_NAME_MAX];
};

struct spool {
	uint64_t sync_interval;
	int news;
	pthread_t thread;
	bool running;

	/* The thread's own, while it runs. */
	struct file_sink sink;
	struct buf receipt;	 /* for the safe part of the file */
	struct buf last_receipt; /* for all of it, if that is more */
	uint64_t earlier_write;
	uint64_t sync_due; /* 0 if nothing waits for one */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job *queue;
	struct job *sealed;
	struct spool_state state;
	bool quit;
};

static void job__free(struct job *job)
{
	buf__release(&job->bytes);
	buf__release(&job->receipt);
	header__free(job->header);
	free(job);
}

static void confirm_receipts(struct spool *spool)
{
	const struct file_sink *sink = &spool->sink;

	if (sink->cut)
		buf__release(&spool->last_receipt);
	if (!spool->last_receipt.size || sink->safe.size != sink->written.size)
		return;
	buf__release(&spool->receipt);
	spool->receipt = TAKE(spool->last_receipt, (struct buf){ 0 });
}

static int perform(struct spool *spool, struct job *job, struct error *err)
{
	struct file_sink *sink = &spool->sink;
	int ret = 0;

	if (job->kind == JOB_RECOVER) {
		store__recover_all(sink->store);
		spool->earlier_write = store__last_write(sink->store);
		return 0;
	}
	if (job->kind == JOB_BEGIN)
		return file_sink__begin(sink, job->number, &job->bytes, err);
	if (job->kind == JOB_WRITE) {
		ret = file_sink__append(sink, &job->bytes, err);
		if (ret)
			return ret;
		buf__release(&spool->last_receipt);
		spool->last_receipt = TAKE(job->receipt, (struct buf){ 0 });
		if (!spool->sync_due)
			spool->sync_due = clock__now(CLOCK_MONOTONIC) + spool->sync_interval;
		return 0;
	}

	if (job->kind == JOB_SEAL) {
		if (job->header)
			ret = file_sink__seal(sink, job->header, err);
		else
			file_sink__discard(sink);
		spool->sync_due = 0;
		memcpy(job->name, sink->name, sizeof(job->name));
	}
	/* A file that cannot be deleted is no reason to stop recording; the next turn tries again.
	 */
	if (!ret && sink->store)
		store__retain(sink->store, err);
	return ret;
}

/* Does a job, or else a sync. */
static int take_step(struct spool *spool, struct job *job, struct error *err)
{
	int ret = file_sink__mend(&spool->sink, err);

	if (!ret)
		ret = job ? perform(spool, job, err) : file_sink__sync(&spool->sink, err);
	confirm_receipts(spool);
	return ret;
}

static bool may_pass(const struct spool *spool, int code)
{
	return spool->sink.store && (code == ENOSPC || code == EDQUOT || code == EIO ||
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
		 spool->sink.fd >= 0 ? spool->sink.name : "");
	if (spool->sink.store)
		store__usage(spool->sink.store, &state->usage);

	if (state->failed || state->stalled != was_stalled || spool->sealed)
		eventfd_write(spool->news, 1);
	pthread_cond_broadcast(&spool->changed);
}

static void finish_job(struct spool *spool, struct job *job)
{
	if (job->kind == JOB_RECOVER) {
		spool->state.recovering = false;
		spool->state.earlier_write = spool->earlier_write;
		eventfd_write(spool->news, 1);
	}
	DL_DELETE(spool->queue, job);
	spool->state.backlog -= job->bytes.size + JOB_WEIGHT;
	if (job->header && spool->sink.store)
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
		bool must_sync = spool->sync_due && spool->sync_due <= clock__now(CLOCK_MONOTONIC);
		struct job *job = must_sync ? NULL : spool->queue;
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
	int ret;

	if (!spool)
		return error__oom(err);
	*spool = (struct spool){ .sync_interval = config->sync_interval,
				 .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .sink = { .directory = config->directory, .fd = -1 },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	if (spool->news < 0)
		return error__errno(err, errno, "cannot make an eventfd");
	if (config->directory) {
		ret = store__claim(&spool->sink.store, config->directory, &config->retention, err);
		if (ret)
			return ret;
		store__usage(spool->sink.store, &spool->state.usage);
		spool->state.recovering = spool->state.usage.left_open;
		spool->state.earlier_write = store__last_write(spool->sink.store);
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
	if (file_sink__sync(&spool->sink, &ignored))
		file_sink__sync(&spool->sink, &ignored);
	confirm_receipts(spool);
	return &spool->receipt;
}

int spool__salvage(struct spool *spool, uint64_t number, const struct buf *records)
{
	struct error err;
	int ret = file_sink__salvage(&spool->sink, records, &err);
	struct job *job;

	if (ret && spool->sink.fd >= 0) {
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
	memcpy(job->name, spool->sink.name, sizeof(job->name));
	DL_APPEND(spool->sealed, job);
	spool->state.open_name[0] = '\0';
	store__usage(spool->sink.store, &spool->state.usage);
	return 0;
}

void spool__close(struct spool *spool)
{
	struct job *job, *next;

	if (!spool)
		return;
	stop_thread(spool);
	DL_CONCAT(spool->queue, spool->sealed);
	DL_FOREACH_SAFE(spool->queue, job, next)
		job__free(job);
	buf__release(&spool->receipt);
	buf__release(&spool->last_receipt);
	file_sink__release(&spool->sink);
	store__close(spool->sink.store);
	close_fd(&spool->news);
	free(spool);
}

static int submit(struct spool *spool, enum job_kind kind, uint64_t number, struct buf *bytes,
		  struct buf *receipt, struct header *header)
{
	struct job *job = calloc(1, sizeof(*job));

	if (!job) {
		header__free(header);
		return -ENOMEM;
	}
	*job = (struct job){ .kind = kind, .number = number, .header = header };
	if (bytes)
		job->bytes = TAKE(*bytes, job->bytes);
	if (receipt)
		job->receipt = TAKE(*receipt, job->receipt);

	pthread_mutex_lock(&spool->lock);
	/* Recovery needs no new space, so it must not wait behind a job that does. */
	if (kind == JOB_RECOVER)
		DL_PREPEND(spool->queue, job);
	else
		DL_APPEND(spool->queue, job);
	spool->state.backlog += job->bytes.size + JOB_WEIGHT;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_broadcast(&spool->changed);
	return 0;
}

int spool__begin(struct spool *spool, uint64_t wall_ns, struct buf *preamble)
{
	return submit(spool, JOB_BEGIN, wall_ns, preamble, NULL, NULL);
}

int spool__write(struct spool *spool, struct buf *records, struct buf *receipt)
{
	return submit(spool, JOB_WRITE, 0, records, receipt, NULL);
}

int spool__seal(struct spool *spool, uint64_t number, struct header *header)
{
	return submit(spool, JOB_SEAL, number, NULL, NULL, header);
}

int spool__retain(struct spool *spool)
{
	return submit(spool, JOB_RETAIN, 0, NULL, NULL, NULL);
}

int spool__recover(struct spool *spool)
{
	struct spool_state state;

	spool__state(spool, &state);
	return state.recovering ? submit(spool, JOB_RECOVER, 0, NULL, NULL, NULL) : 0;
}

int spool__news_fd(const struct spool *spool)
{
	return spool->news;
}

bool spool__take_sealed(struct spool *spool, uint64_t *number, char name[STORE_NAME_MAX])
{
	struct job *job;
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

void spool__state(struct spool *spool, struct spool_state *state)
{
	pthread_mutex_lock(&spool->lock);
	*state = spool->state;
	pthread_mutex_unlock(&spool->lock);
}

bool spool__wait(struct spool *spool)
{
	/* Trouble that has just passed gets the one retry that shows it. */
	uint64_t patience = clock__now(CLOCK_MONOTONIC) + 2 * RETRY_INTERVAL;
	bool done;

	pthread_mutex_lock(&spool->lock);
	while (spool->queue && !spool->state.failed)
		if (wait_until(spool, spool->state.stalled ? patience : 0) && spool->state.stalled)
			break;
	done = !spool->queue;
	pthread_mutex_unlock(&spool->lock);
	return done;
}
