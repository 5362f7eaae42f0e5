// SPDX-License-Identifier: GPL-2.0-only
#include "recorder/saver.h"

#include <stdatomic.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/work_queue.h"
#include "binaries/copier.h"
#include "host/kernel.h"
#include "host/notes.h"
#include "recorder/cut_mark.h"
#include "store/needs.h"
#include "unwind/cut.h"

/* How long draining waits for a build-id, which takes microseconds unless a file system hangs. */
#define IDENTIFY_PATIENCE (200 * MSEC)
#define FINISH_PATIENCE (20 * SEC)
#define MAX_PENDING 4096

struct saver {
	struct saver_config config;
	struct elf_reader elf_reader;
	struct leases leases;
	struct work_queue opener, copy_queue;
	bool opener_hung; /* so do not wait for it again until it has caught up */
	bool abandoned;
	struct build_id answer;
	struct build_id vdso_id;
	atomic_bool held;
	atomic_bool has_jobs;

	struct copier copier; /* these two are the copier's */
	uint64_t next_collection;

	pthread_mutex_t lock;
	uint64_t saved, failed, repaired;
	uint64_t growth, total_size;
	char last_failure[256];
};

/* One use of a mapping, on its way from the opener to the copier. */
struct map_request {
	struct work work;
	struct saver *saver;
	pid_t pid, tid;
	bool wants_saving;
	uint64_t file; /* for the end of leases */
	struct mapping mapping;
	struct copy_job *job;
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

static void request__free(struct map_request *request)
{
	copy_job__free(request->job);
	free(request);
}

static void hand_to_copier(struct work *work)
{
	struct map_request *request = (struct map_request *)work;
	struct saver *saver = request->saver;

	copier__add(&saver->copier, TAKE_PTR(request->job));
	saver->has_jobs = saver->copier.jobs;
	request__free(request);
}

/* Learns the build-id if the mapping has none, and otherwise insists on it. */
static int check_build_id(void *context, int fd)
{
	struct map_request *request = context;
	struct build_id *wanted = &request->job->key.id, found;
	int ret = elf_reader__build_id(&request->saver->elf_reader, fd, &found);

	if (!ret && !wanted->size)
		*wanted = found;
	return ret ? ret : memcmp(wanted, &found, sizeof(found)) ? -ESTALE : 0;
}

/* Gets hold of what the copier will need. Returns false if there is nothing for it to do. */
static bool take_hold(struct map_request *request)
{
	struct copy_job *job = request->job;
	struct saver *saver = request->saver;
	bool known = job->key.id.size, there = false;

	if (known && !saver->held) {
		leases__take(&saver->leases, &job->key.id, job->file);
		there = binaries__touch(&job->key);
	}
	if (job->key.kind == BINARY_JIT) {
		job->fd = pidfd_open(request->pid, 0);
		job->jit.pid = request->pid;
		return !jit_map_place__find(request->pid, &job->jit.place);
	}
	if (there && binaries__known_sound(&job->key))
		return false;
	if (job->key.kind == BINARY_KERNEL || job->key.kind == BINARY_MODULE)
		return true;

	job->fd = job->key.kind == BINARY_VDSO ? vdso__open() :
		  request->mapping.start == CUT_MARK_START ?
						 cut_mark__open() :
						 mapped_file__open(request->tid, &request->mapping,
								   check_build_id, request);
	if (!known)
		saver->answer = job->key.id;
	if (there)
		return true;
	/* Another session may have saved it, and the copier may be busy for a long time. */
	if (!known && job->key.id.size && request->wants_saving && !saver->held) {
		leases__take(&saver->leases, &job->key.id, job->file);
		binaries__touch(&job->key);
	}
	if (job->fd < 0 && request->wants_saving)
		report_failure(saver, job->path, job->fd);
	return job->fd >= 0 && job->key.id.size && request->wants_saving;
}

static void open_source(struct work *work)
{
	struct map_request *request = (struct map_request *)work;

	if (!request->job->grows && !take_hold(request)) {
		request__free(request);
	} else if (work_queue__pending(&request->saver->copy_queue) >= MAX_PENDING) {
		report_failure(request->saver, request->job->path, -EBUSY);
		request__free(request);
	} else {
		work->run = hand_to_copier;
		work_queue__add(&request->saver->copy_queue, work);
	}
}

static bool kind_of(const struct thread *thread, const char *path, enum binary_kind *kind)
{
	if (!thread)
		*kind = strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)) ? BINARY_MODULE :
									  BINARY_KERNEL;
	else if (!strcmp(path, ANONYMOUS_PATH))
		*kind = BINARY_JIT;
	else
		*kind = strcmp(path, "[vdso]") ? BINARY_USER : BINARY_VDSO;
	return *kind != BINARY_USER || path[0] == '/' || !strcmp(path, CUT_MARK_NAME);
}

static bool submit(struct saver *saver, const struct thread *thread, const struct map *map,
		   enum binary_kind kind, bool wants_saving)
{
	struct binary_key key = { saver->config.debug_dir, kind, map->dso->build_id };
	struct map_request *request = calloc(1, sizeof(*request));
	struct copy_job *job = copy_job__new(&key, map->dso->path);

	if (!request || !job || work_queue__pending(&saver->opener) >= MAX_PENDING) {
		report_failure(saver, map->dso->path, -EBUSY);
		copy_job__free(job);
		free(request);
		return false;
	}
	job->start = map->start;
	job->file = map->dso->used_in;
	*request = (struct map_request){
		.work.run = open_source,
		.saver = saver,
		.pid = thread ? thread->process->pid : 0,
		.tid = thread ? thread->tid : 0,
		.wants_saving = wants_saving,
		.mapping = { map->start, map->end, .identity = map->dso->identity,
			     .path = job->path },
		.job = job,
	};
	work_queue__add(&saver->opener, &request->work);
	return true;
}

static void examine(struct saver *saver, const struct thread *thread, const struct map *map,
		    bool wants_saving)
{
	struct dso *dso = map->dso;
	enum binary_kind kind;

	if (!kind_of(thread, dso->path, &kind))
		return;
	/* A process of another ABI has another vDSO, and it lies below 4 GiB. */
	if (kind == BINARY_VDSO && (sizeof(long) == 4 || map->start > UINT32_MAX))
		dso->build_id = saver->vdso_id;
	/* The stream's id for JIT code lasts only as long as the stream, so it is a last resort. */
	if (kind == BINARY_JIT && dso->build_id.size && !TAKE(dso->examined, true))
		jit_copy__identify(thread->process->pid, &dso->build_id);

	if (dso->build_id.size) {
		if (wants_saving)
			submit(saver, thread, map, kind, true);
		return;
	}
	if (kind != BINARY_USER || dso->examined ||
	    (saver->opener_hung && work_queue__pending(&saver->opener)))
		return;
	dso->examined = wants_saving || !saver->config.debug_dir;
	if (!submit(saver, thread, map, kind, wants_saving))
		return;
	saver->opener_hung = !work_queue__wait(&saver->opener, IDENTIFY_PATIENCE);
	if (saver->opener_hung)
		dso->examined = false;
	else
		dso->build_id = saver->answer;
}

void saver__use_map(struct saver *saver, const struct thread *thread, const struct map *map)
{
	examine(saver, thread, map, saver->config.debug_dir);
}

int saver__build_id(struct saver *saver, int fd, struct build_id *id)
{
	return elf_reader__build_id(&saver->elf_reader, fd, id);
}

void saver__save_made(struct saver *saver, const struct mapping *mapping, int fd, uint64_t file)
{
	struct binary_key key = { saver->config.debug_dir, BINARY_USER,
				  mapping->identity.build_id };
	struct map_request *request = calloc(1, sizeof(*request));
	struct copy_job *job = copy_job__new(&key, mapping->path);

	if (fd < 0 || !request || !job || work_queue__pending(&saver->opener) >= MAX_PENDING) {
		report_failure(saver, mapping->path, fd < 0 ? fd : -EBUSY);
		close_fd(&fd);
		copy_job__free(job);
		free(request);
		return;
	}
	job->fd = fd;
	job->file = file;
	job->grows = true;
	*request = (struct map_request){ .work.run = open_source, .saver = saver, .job = job };
	work_queue__add(&saver->opener, &request->work);
}

void saver__identify_all(struct saver *saver, struct tasks *tasks)
{
	for (const struct process *p = tasks->processes; p; p = p->hh.next) {
		for (const struct map *map = maps__next(&p->maps, 0); map;
		     map = maps__next(&p->maps, map->end)) {
			/* No file has this number, so it serves to ask about each dso just once. */
			if (TAKE(map->dso->used_in, UINT64_MAX) != UINT64_MAX)
				examine(saver, p->threads, map, false);
		}
	}
}

/* Work for the copier that needs nothing but the saver. */
static void ask_copier(struct saver *saver, struct work_queue *first, void (*run)(struct work *),
		       uint64_t file)
{
	struct map_request *request = saver->config.debug_dir ? calloc(1, sizeof(*request)) : NULL;

	if (!request)
		return;
	*request = (struct map_request){ .work.run = run, .saver = saver, .file = file };
	work_queue__add(first, &request->work);
}

static void refresh(struct work *work)
{
	struct saver *saver = ((struct map_request *)work)->saver;

	copier__refresh(&saver->copier, false);
	saver->has_jobs = saver->copier.jobs;
	free(work);
}

static void refresh_last(struct work *work)
{
	copier__refresh(&((struct map_request *)work)->saver->copier, true);
	free(work);
}

static void release_copier(struct work *work)
{
	((struct map_request *)work)->saver->copier.held = false;
	refresh(work);
}

static void hold_copier(struct work *work)
{
	struct saver *saver = ((struct map_request *)work)->saver;

	refresh_last(work);
	saver->copier.held = true;
}

/* It goes by way of the opener, so that the files that were asked for earlier come first. */
static void pass_on_hold(struct work *work)
{
	work->run = hold_copier;
	work_queue__add(&((struct map_request *)work)->saver->copy_queue, work);
}

static void pass_on_release(struct work *work)
{
	work->run = release_copier;
	work_queue__add(&((struct map_request *)work)->saver->copy_queue, work);
}

void saver__hold(struct saver *saver, bool held)
{
	if (atomic_exchange(&saver->held, held) != held)
		ask_copier(saver, &saver->opener, held ? pass_on_hold : pass_on_release, 0);
}

static void end_leases(struct work *work)
{
	struct map_request *request = (struct map_request *)work;

	leases__end_before(&request->saver->leases, request->file);
	free(work);
}

static void pass_on_end_of_leases(struct work *work)
{
	work->run = end_leases;
	work_queue__add(&((struct map_request *)work)->saver->copy_queue, work);
}

void saver__note_sealed(struct saver *saver, uint64_t file)
{
	if (work_queue__pending(&saver->opener) + work_queue__pending(&saver->copy_queue) <
	    MAX_PENDING)
		ask_copier(saver, &saver->opener, pass_on_end_of_leases, file);
}

void saver__refresh(struct saver *saver)
{
	if (saver->has_jobs && !saver->held && !work_queue__pending(&saver->copy_queue))
		ask_copier(saver, &saver->copy_queue, refresh, 0);
}

static void collect(struct work *work)
{
	struct saver *saver = ((struct map_request *)work)->saver;
	uint64_t spent = clock__now(CLOCK_THREAD_CPUTIME_ID);

	free(work);
	if (clock__now(CLOCK_MONOTONIC) < saver->next_collection)
		return;
	binaries__collect(saver->config.debug_dir, BINARIES_GRACE);
	/* However many files there are, this takes at most a thousandth of a CPU. */
	spent = clock__now(CLOCK_THREAD_CPUTIME_ID) - spent;
	saver->next_collection = clock__now(CLOCK_MONOTONIC) + 1000 * spent;
}

void saver__collect(struct saver *saver)
{
	if (work_queue__pending(&saver->copy_queue) < MAX_PENDING)
		ask_copier(saver, &saver->copy_queue, collect, 0);
}

json_t *saver__status(struct saver *saver)
{
	json_t *status;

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
	autoclose int vdso = vdso__open();
	int ret;

	if (!saver)
		return error__oom(err);
	*saver = (struct saver){ .config = *config,
				 .held = config->held,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .copier = { &saver->elf_reader,
					     &saver->leases,
					     { .debug_dir = config->debug_dir,
					       .free_floor = config->free_floor },
					     config->held,
					     .report = report,
					     .context = saver } };
	leases__init(&saver->leases, config->debug_dir);
	ret = elf_reader__start(&saver->elf_reader);
	if (!ret)
		ret = work_queue__start(&saver->opener);
	if (!ret && config->debug_dir)
		ret = work_queue__start(&saver->copy_queue);
	if (ret) {
		saver__close(saver);
		return error__errno(err, -ret, "cannot start the reading of binaries");
	}
	/* The vDSO is the kernel's, so it is safe to read here. */
	notes__elf_build_id(vdso, &saver->vdso_id);
	*opened = saver;
	return 0;
}

void saver__finish(struct saver *saver)
{
	saver->abandoned = !work_queue__wait(&saver->opener, FINISH_PATIENCE);
	if (!saver->copy_queue.running)
		return;
	ask_copier(saver, &saver->copy_queue, refresh_last, 0);
	saver->abandoned |= !work_queue__wait(&saver->copy_queue, FINISH_PATIENCE);
	if (saver->abandoned)
		report_failure(saver, "a binary", -ETIMEDOUT);
	leases__end_before(&saver->leases, UINT64_MAX);
}

void saver__close(struct saver *saver)
{
	/* A thread that hangs still uses all of it, and the process is about to end. */
	if (!saver || saver->abandoned)
		return;
	work_queue__stop(&saver->opener);
	work_queue__stop(&saver->copy_queue);
	copier__release(&saver->copier);
	leases__release(&saver->leases);
	elf_reader__stop(&saver->elf_reader);
	free(saver);
}
