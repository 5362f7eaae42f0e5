// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/saver.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/work_queue.h"
#include "code/binaries/copier.h"
#include "code/binaries/debug_search.h"
#include "code/unwind/cut.h"
#include "record/recorder/cut_mark.h"
#include "record/recorder/identifier.h"
#include "record/recorder/jit_process.h"
#include "store/needs.h"

#define FINISH_PATIENCE (20 * SEC)
/* After this long, a file that is being opened or copied counts as failed, though it may come. */
#define OPEN_PATIENCE (3 * SEC)
#define COPY_PATIENCE (60 * SEC)
/* A debug file may be installed later. The search grows rarer, down to once in so many files. */
#define DEBUG_SEARCH_INTERVAL 16
#define MAX_PENDING 4096

struct saver {
	struct saver_config config;
	struct file_ids ids;
	struct identifier identifier;
	struct leases leases;
	struct work_queue opener, copy_queue;
	bool abandoned;
	atomic_bool held;
	atomic_uint hold_changes;
	atomic_bool has_jobs, refreshing;

	struct copier copier; /* these two are the copier's */
	uint64_t next_collection;

	pthread_mutex_t lock;
	uint64_t saved, failed, repaired;
	uint64_t growth, total_size;
	char last_failure[256];
};

/* Work for the copier's thread that is about no one binary. */
struct copier_request {
	struct work work;
	struct saver *saver;
	void (*run)(const struct copier_request *request);
	uint64_t file; /* for the end of leases */
};

static const char *explain(int error)
{
	switch (error) {
	case -ESTALE:
		return "it has been replaced";
	case -ENOENT:
		return "it was gone before it could be opened";
	case -ENOSPC:
		return "the disk has no room for it above free-floor";
	case -EDQUOT:
		return "total-size, or a quota, leaves no room for it";
	case -ETIMEDOUT:
		return "its file system gives no answer";
	case -ECHILD:
		return "perfrecd-elf gave no answer about it";
	default:
		return strerror(-error);
	}
}

static void report_failure(struct saver *saver, const char *path, int error)
{
	pthread_mutex_lock(&saver->lock);
	saver->failed++;
	snprintf(saver->last_failure, sizeof(saver->last_failure), "%.180s: %s", path,
		 explain(error));
	pthread_mutex_unlock(&saver->lock);
}

/* On the copier's thread. */
static void report(void *context, const char *path, const struct save_outcome *outcome)
{
	struct saver *saver = context;

	if (outcome->error)
		report_failure(saver, path, outcome->error);
	pthread_mutex_lock(&saver->lock);
	saver->saved += outcome->saved;
	saver->repaired += outcome->saved && outcome->was_damaged;
	saver->growth += outcome->growth;
	saver->total_size = saver->copier.room.total_size;
	pthread_mutex_unlock(&saver->lock);
}

uint64_t saver__take_growth(struct saver *saver)
{
	uint64_t growth = 0;

	pthread_mutex_lock(&saver->lock);
	if (saver->total_size && saver->growth > saver->total_size / 1000)
		growth = TAKE(saver->growth, 0);
	pthread_mutex_unlock(&saver->lock);
	return growth;
}

static void turn_away(struct work *work)
{
	struct copy_job *job = (struct copy_job *)work;

	report_failure(job->owner, job->path, -EBUSY);
	copy_job__free(job);
}

/* What waits for a file system that hangs leaves half of the queue to the others. */
static void enqueue(struct work_queue *queue, struct copy_job *job, void (*run)(struct work *))
{
	uint64_t pending = queue->pending;

	job->work.run = run;
	job->work.give_up = pending < MAX_PENDING / 2 ? NULL : turn_away;
	job->work.patience = OPEN_PATIENCE;
	if (pending < MAX_PENDING)
		work_queue__add(queue, &job->work);
	else
		turn_away(&job->work);
}

static void enqueue_by_mount(struct work_queue *queue, struct copy_job *job,
			     void (*run)(struct work *))
{
	job->work.path = job->key.kind == BINARY_JIT ? "/tmp/" : job->path;
	job->work.apart = job->key.kind == BINARY_DEBUG;
	enqueue(queue, job, run);
}

static void copy(struct work *work)
{
	struct copy_job *job = (struct copy_job *)work;
	struct saver *saver = job->owner;

	copier__save(&saver->copier, job);
	copy_job__free(job);
}

/* A snapshot may have come and gone while the file was being opened. */
static bool is_to_be_copied(const struct saver *saver, const struct copy_job *job)
{
	return !copy_job__is_jit_list(job) &&
	       (!saver->held || job->hold_changes != saver->hold_changes);
}

static void hand_to_copier(struct work *work)
{
	struct copy_job *job = (struct copy_job *)work;
	struct saver *saver = job->owner;

	if (is_to_be_copied(saver, job))
		enqueue_by_mount(&saver->copy_queue, job, copy);
	else
		copier__add(&saver->copier, job);
	saver->has_jobs = saver->copier.jobs;
}

static int check_id(void *context, int fd)
{
	const struct copy_job *job = context;
	struct saver *saver = job->owner;

	return file_ids__check(&saver->ids, fd, &job->key.id);
}

static bool lacks_names(const struct copy_job *job)
{
	char path[PATH_MAX];
	struct stat saved;

	return job->named_size && !stat(binaries__path(&job->key, path), &saved) &&
	       (uint64_t)saved.st_size < job->named_size;
}

static int open_binary(struct copy_job *job)
{
	if (job->key.kind == BINARY_VDSO)
		return vdso__open();
	if (job->mapping.start == CUT_MARK_START)
		return cut_mark__open();
	return mapped_file__open(job->work.tid, &job->mapping, check_id, job);
}

/* Gets hold of what the copier will need. Returns false if there is nothing for it to do. */
static bool take_hold(struct saver *saver, struct copy_job *job)
{
	bool there = false;

	if (!saver->held) {
		leases__take(&saver->leases, &job->key.id, job->file);
		there = binaries__touch(&job->key);
	}
	if (copy_job__is_jit_list(job))
		return jit_process__find_list(job);
	if (there && binaries__known_sound(&job->key) && !lacks_names(job))
		return false;
	if (job->key.kind == BINARY_KERNEL || job->key.kind == BINARY_MODULE)
		return true;

	job->fd = open_binary(job);
	if (job->key.kind == BINARY_DEBUG) {
		autoclose int binary = TAKE_FD(job->fd);

		return debug_search__find(job, binary);
	}
	job->grows = job->fd >= 0 && job->named_size;
	if (job->fd < 0 && !there)
		report_failure(saver, job->path, job->fd);
	return job->fd >= 0 || there;
}

static void open_source(struct work *work)
{
	struct copy_job *job = (struct copy_job *)work;
	struct saver *saver = job->owner;

	if (job->fd < 0 && !take_hold(saver, job)) {
		copy_job__free(job);
	} else if (is_to_be_copied(saver, job)) {
		enqueue(&saver->copy_queue, job, copy);
	} else {
		/* The copier's list belongs to the lane with no path. */
		*work = (struct work){ .tid = work->tid };
		enqueue(&saver->copy_queue, job, hand_to_copier);
	}
}

static void send_to_opener(struct saver *saver, struct copy_job *job)
{
	job->owner = saver;
	job->hold_changes = saver->hold_changes;
	enqueue_by_mount(&saver->opener, job, open_source);
}

/* Takes the job, which may be NULL for want of memory. */
static void submit(struct saver *saver, const struct thread *thread, const struct map *map,
		   struct copy_job *job)
{
	if (!job) {
		report_failure(saver, "a binary", -ENOMEM);
		return;
	}
	job->work.tid = thread ? thread->tid : 0;
	job->named_size = map->dso->check.named_size;
	job->mapping = (struct mapping){ map->start, map->end, .identity = map->dso->identity,
					 .path = job->path };
	if (thread)
		job->mapping.parents = thread->process->parents;
	send_to_opener(saver, job);
}

/* The lists of the process, and of each ancestor whose code it may be running. */
static int save_jit_lists(struct saver *saver, struct stream *stream,
			  const struct needed_map *needed)
{
	const struct process *process = needed->thread->process;
	const char *debug_dir = saver->config.debug_dir;

	for (size_t i = 0; i < jit_process__nr_owners(process); i++) {
		const struct map *map = &needed->map;

		if (i && stream__list_jit_id(stream, &process->jit.ancestors[i - 1].jit_id))
			return -ENOMEM;
		submit(saver, needed->thread, map,
		       jit_process__job(process, i, stream, debug_dir, BINARY_JIT, map));
		for (uint64_t at = 0; (map = jit_process__next_dump(process, at)); at = map->end)
			submit(saver, needed->thread, map,
			       jit_process__job(process, i, stream, debug_dir, BINARY_JITDUMP,
						map));
	}
	return 0;
}

static void submit_binary(struct saver *saver, const struct needed_map *needed,
			  enum binary_kind kind)
{
	const struct dso *dso = needed->map.dso;
	struct binary_key key = { saver->config.debug_dir, kind, dso->build_id };

	submit(saver, needed->thread, &needed->map, copy_job__new(&key, dso->path, dso->used_in));
}

static void save_binary(struct saver *saver, const struct needed_map *needed)
{
	struct dso *dso = needed->map.dso;
	enum binary_kind kind = binary_kind__of(dso->path, !needed->thread);
	uint64_t use = ++dso->nr_uses;

	if (build_id__equal(&dso->build_id, &unchecked_id)) {
		report_failure(saver, dso->path, dso->check.error);
		return;
	}
	if (kind != BINARY_USER || dso->path[0] == '/' || !strcmp(dso->path, CUT_MARK_NAME))
		submit_binary(saver, needed, kind);
	if (kind == BINARY_USER && dso->path[0] == '/' && !dso->check.named_size &&
	    (!(use & (use - 1)) || !(use % DEBUG_SEARCH_INTERVAL)))
		submit_binary(saver, needed, BINARY_DEBUG);
}

int saver__use_maps(struct saver *saver, struct stream *stream)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < stream->nr_needed_maps; i++) {
		struct needed_map *needed = &stream->needed_maps[i];
		bool first_use;

		ret = identifier__identify(&saver->identifier, stream, needed);
		if (ret)
			break;
		first_use = TAKE(needed->first_use, false);
		if (!saver->config.debug_dir || !needed->map.dso->build_id.size)
			continue;
		if (first_use && !needed->map.dso->generated)
			save_binary(saver, needed);
		else if (needed->map.dso->generated &&
			 TAKE(needed->thread->process->jit.saved_for, stream->file.number) !=
				 stream->file.number)
			ret = save_jit_lists(saver, stream, needed);
	}
	return ret;
}

struct errands *saver__errands(struct saver *saver)
{
	return &saver->identifier.errands;
}

int saver__build_id(struct saver *saver, int fd, struct build_id *id)
{
	struct file_id found = { 0 };
	int ret = file_ids__identify(&saver->ids, fd, &found);

	*id = found.id;
	return ret == -ENOEXEC ? 0 : ret;
}

void saver__save_made(struct saver *saver, const struct mapping *mapping, int fd, uint64_t file)
{
	struct binary_key key = { saver->config.debug_dir, BINARY_USER,
				  mapping->identity.build_id };
	struct copy_job *job = fd < 0 ? NULL : copy_job__new(&key, mapping->path, file);

	if (!job) {
		report_failure(saver, mapping->path, fd < 0 ? fd : -ENOMEM);
		close_fd(&fd);
		return;
	}
	job->fd = fd;
	job->grows = true;
	job->owner = saver;
	job->hold_changes = saver->hold_changes;
	open_source(&job->work);
}

void saver__identify_all(struct saver *saver, struct stream *stream)
{
	identifier__read_all(&saver->identifier, stream);
}

static void run_request(struct work *work)
{
	autofree struct copier_request *request = (struct copier_request *)work;

	request->run(request);
}

static void pass_on_request(struct work *work)
{
	work->run = run_request;
	work_queue__add(&((struct copier_request *)work)->saver->copy_queue, work);
}

/* If it goes by way of the opener, the files that were asked for earlier come first. */
static bool ask_copier(struct saver *saver, struct work_queue *first,
		       void (*run)(const struct copier_request *), uint64_t file)
{
	struct copier_request *request = saver->config.debug_dir ? malloc(sizeof(*request)) : NULL;

	if (!request)
		return false;
	*request = (struct copier_request){
		{ .run = first == &saver->opener ? pass_on_request : run_request }, saver, run, file
	};
	work_queue__add(first, &request->work);
	return true;
}

static void refresh(const struct copier_request *request)
{
	struct saver *saver = request->saver;

	copier__refresh(&saver->copier, false);
	saver->has_jobs = saver->copier.jobs;
	saver->refreshing = false;
}

static void release_copier(const struct copier_request *request)
{
	struct saver *saver = request->saver;

	saver->copier.held = false;
	for (struct copy_job *job; (job = copier__take(&saver->copier));)
		enqueue_by_mount(&saver->copy_queue, job, copy);
	refresh(request);
}

/* It first saves all that has changed, whatever that costs. */
static void hold_copier(const struct copier_request *request)
{
	copier__refresh(&request->saver->copier, true);
	request->saver->copier.held = true;
}

void saver__hold(struct saver *saver, bool held)
{
	if (atomic_exchange(&saver->held, held) == held)
		return;
	saver->hold_changes++;
	ask_copier(saver, &saver->opener, held ? hold_copier : release_copier, 0);
}

static void end_leases(const struct copier_request *request)
{
	leases__end_before(&request->saver->leases, request->file);
}

void saver__note_sealed(struct saver *saver, uint64_t file)
{
	if (saver->opener.pending < MAX_PENDING && saver->copy_queue.pending < MAX_PENDING)
		ask_copier(saver, &saver->opener, end_leases, file);
}

void saver__refresh(struct saver *saver)
{
	if (saver->has_jobs && !atomic_exchange(&saver->refreshing, true) &&
	    !ask_copier(saver, &saver->copy_queue, refresh, 0))
		saver->refreshing = false;
}

static void collect(const struct copier_request *request)
{
	struct saver *saver = request->saver;
	uint64_t spent = clock__now(CLOCK_THREAD_CPUTIME_ID);
	int deleted;

	if (clock__now(CLOCK_MONOTONIC) < saver->next_collection)
		return;
	deleted = binaries__collect(saver->config.debug_dir);
	/*
	 * Looking at those that stay takes at most a thousandth of a CPU. If deleting counted too,
	 * each collection of a busy host would find more than the last, and wait longer.
	 */
	spent = (clock__now(CLOCK_THREAD_CPUTIME_ID) - spent) * (100 - MAX(deleted, 0)) / 100;
	saver->next_collection = clock__now(CLOCK_MONOTONIC) + 1000 * spent;
}

void saver__collect(struct saver *saver)
{
	if (saver->copy_queue.pending < MAX_PENDING)
		ask_copier(saver, &saver->copy_queue, collect, 0);
}

json_t *saver__status(struct saver *saver)
{
	char path[PATH_MAX];
	json_t *status;

	while (work_queue__take_overdue(&saver->opener, OPEN_PATIENCE, path) ||
	       work_queue__take_overdue(&saver->copy_queue, COPY_PATIENCE, path))
		report_failure(saver, path, -ETIMEDOUT);
	pthread_mutex_lock(&saver->lock);
	status = json_pack("{sI sI so* so*}", "saved", (json_int_t)saver->saved, "failed",
			   (json_int_t)saver->failed, "repaired",
			   saver->repaired ? json_integer((json_int_t)saver->repaired) : NULL,
			   "last_failure", saver->failed ? json__text(saver->last_failure) : NULL);
	pthread_mutex_unlock(&saver->lock);
	return status;
}

int saver__open(struct saver **opened, const struct saver_config *config, struct error *err)
{
	struct saver *saver = malloc(sizeof(*saver));
	int ret;

	if (!saver)
		return error__oom(err);
	*saver = (struct saver){
		.config = *config,
		.held = config->held,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.ids = { config->debug_dir, .lock = PTHREAD_MUTEX_INITIALIZER },
		.identifier = { &saver->ids, .saves_jit_lists = config->debug_dir },
		.copier = { &saver->ids,
			    &saver->leases,
			    { .debug_dir = config->debug_dir, .free_floor = config->free_floor },
			    config->held,
			    .report = report,
			    .context = saver }
	};
	leases__init(&saver->leases, config->debug_dir);
	ret = helper__start(&elf_reader);
	if (!ret)
		ret = work_queue__start(&saver->opener, mapped_file__mount);
	ret = ret ?: identifier__start(&saver->identifier);
	if (!ret && config->debug_dir)
		ret = work_queue__start(&saver->copy_queue, mapped_file__mount);
	if (ret) {
		saver__close(saver);
		return error__errno(err, -ret, "cannot start the reading of binaries");
	}
	*opened = saver;
	return 0;
}

void saver__finish(struct saver *saver)
{
	saver->abandoned = !work_queue__wait(&saver->opener, FINISH_PATIENCE);
	if (!saver->config.debug_dir)
		return;
	ask_copier(saver, &saver->copy_queue, hold_copier, 0);
	saver->abandoned |= !work_queue__wait(&saver->copy_queue, FINISH_PATIENCE);
	if (saver->abandoned)
		report_failure(saver, "a binary", -ETIMEDOUT);
	leases__end_before(&saver->leases, UINT64_MAX);
}

void saver__close(struct saver *saver)
{
	/* A thread that hangs still uses all of it, and the process is about to end. */
	if (!saver || saver->abandoned || !errands__stop(&saver->identifier.errands))
		return;
	work_queue__stop(&saver->opener);
	work_queue__stop(&saver->copy_queue);
	copier__release(&saver->copier);
	leases__release(&saver->leases);
	helper__stop(&elf_reader);
	free(saver);
}
