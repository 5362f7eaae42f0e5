// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/identifier.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "code/binaries/made_id.h"
#include "code/elf/elf_file.h"
#include "record/recorder/jit_process.h"
#include "system/host/moved_text.h"

/* An answer takes microseconds, or for a new file milliseconds, unless a file system hangs. */
#define PATIENCE (200 * MSEC)
/* For so long, each sample asks again about a map that has had no answer. */
#define RETRY_TIME (5 * SEC)
/* A build-id seldom stands for two programs, so a file mapped anew is checked at most so often. */
#define RECHECK_INTERVAL (200 * MSEC)

/* Whoever lets go of it last frees it. */
struct map_question {
	struct work work;
	atomic_int holders;
	atomic_bool answered;
	mapped_file_check *check; /* NULL to look for moved text */
	struct file_ids *ids;
	struct mapping mapping;
	char path[PATH_MAX];
	int result;
	struct file_id found;
};

static void map_question__put(struct map_question *question)
{
	if (question && atomic_fetch_sub(&question->holders, 1) == 1)
		free(question);
}
DEFINE_CLEANUP(struct map_question *, map_question__put)

static int read_note(void *context, int fd)
{
	struct map_question *question = context;

	return elf_reader__build_id(fd, &question->found.id);
}

static int identify(void *context, int fd)
{
	struct map_question *question = context;
	const struct build_id *mapped = &question->mapping.identity.build_id;
	int ret = file_ids__identify(question->ids, fd, &question->found);

	if (mapped->size &&
	    (ret == -ENOEXEC || (!ret && !build_id__equal(mapped, &question->found.noted))))
		return -ESTALE;
	question->result = ret;
	return ret == -ENOEXEC ? 0 : ret;
}

static void answer(struct work *work)
{
	CLEANUP(map_question__put) struct map_question *question = (struct map_question *)work;
	struct mapping *mapping = &question->mapping;

	if (question->check) {
		autoclose int fd = mapped_file__open(work->tid, mapping, question->check, question);

		if (fd < 0)
			question->result = fd;
	} else if (!moved_text__find(work->tid, mapping, question->path)) {
		question->result = -ENOENT;
	}
	question->answered = true;
}

/* NULL if there is no answer in time. wall is when the file was mapped, or 0. */
static struct map_question *ask(struct identifier *identifier, mapped_file_check *check, pid_t tid,
				const struct map *map, uint64_t wall)
{
	struct work work = { .run = answer, .tid = tid, .path = map->dso->path };
	CLEANUP(map_question__put) struct map_question *question = NULL;

	if (work_queue__is_held_up(&identifier->queue, &work, PATIENCE / 2))
		return NULL;
	question = malloc(sizeof(*question));
	if (!question)
		return NULL;
	*question = (struct map_question){ .work = work,
					   .check = check,
					   .holders = 2,
					   .ids = identifier->ids,
					   .mapping = { map->start, map->end,
							.identity = map->dso->identity,
							.path = question->path, .time = wall } };
	snprintf(question->path, PATH_MAX, "%s", map->dso->path);
	question->work.path = question->path;
	work_queue__add(&identifier->queue, &question->work);
	if (work_queue__wait_for(&identifier->queue, &question->answered, PATIENCE))
		return TAKE_PTR(question);
	identifier->hung_since = clock__now(CLOCK_MONOTONIC);
	return NULL;
}

static bool is_file(const struct dso *dso)
{
	return dso->path[0] == '/' && binary_kind__of(dso->path, false) == BINARY_USER;
}

static void read_all_of(struct identifier *identifier, const struct process *process)
{
	for (const struct map *map = maps__next(&process->maps, 0); map;
	     map = maps__next(&process->maps, map->end)) {
		CLEANUP(map_question__put) struct map_question *question = NULL;
		struct dso *dso = map->dso;

		/* No file has this number, so it serves to ask about each dso just once. */
		if (TAKE(dso->used_in, UINT64_MAX) != UINT64_MAX && !dso->build_id.size &&
		    is_file(dso))
			question = ask(identifier, read_note, process->threads->tid, map, 0);
		if (question && !question->result)
			dso->build_id = question->found.id;
	}
}

void identifier__read_all(struct identifier *identifier, struct stream *stream)
{
	for (struct process *process = stream->tasks.processes; process;
	     process = process->hh.next) {
		if (identifier->saves_jit_lists)
			jit_process__find_ancestors(process, stream);
		read_all_of(identifier, process);
	}
}

/* Shared memory is called what perf knows as generated code. A file keeps its path. */
static int identify_generated(struct identifier *identifier, struct stream *stream,
			      struct process *process, struct map *map)
{
	struct mapping as = { .path = ANONYMOUS_PATH };

	if (is_file(map->dso) && !binary_path__is_memfd(map->dso->path))
		as = (struct mapping){ .identity = map->dso->identity, .path = map->dso->path };
	else
		map->offset = map->start;
	if (identifier->saves_jit_lists && !process->jit.id.size)
		jit_process__identify(process, stream,
				      identifier->jit_salt + ++identifier->nr_salted);
	if (map__reidentify(map, &as, &process->jit.id))
		return -ENOMEM;
	map->dso->generated = true;
	return 0;
}

static bool is_due(const struct dso *dso, uint64_t now)
{
	const struct dso_check *check = &dso->check;
	bool mapped_anew = dso->mapped_at > check->time,
	     rested = now - check->time >= RECHECK_INTERVAL;

	if (!check->time || !check->id.size)
		return !check->time || mapped_anew || rested;
	return mapped_anew && (rested || made_id__is_content(&check->id));
}

/* False if there was no answer in time. */
static bool check_file(struct identifier *identifier, const struct stream *stream, pid_t tid,
		       const struct map *map)
{
	CLEANUP(map_question__put) struct map_question *question = NULL;
	struct dso *dso = map->dso;

	if (!is_due(dso, stream->time))
		return true;
	question = ask(identifier, identify, tid, map,
		       dso->mapped_at ? stream__wall_time(stream, dso->mapped_at) : 0);
	if (!question)
		return false;
	dso->check = (struct dso_check){ .time = MAX(stream->time, 1), .error = question->result };
	if (!question->result) {
		dso->check.id = question->found.id;
		dso->check.named_size = question->found.named_size;
	}
	dso->generated = question->result == -ENOEXEC || (question->result && !dso->build_id.size &&
							  binary_path__is_memfd(dso->path));
	return true;
}

/* What the kernel read, or we did at the start, holds even if the file is out of reach now. */
static const struct build_id *fallback_id(const struct dso *dso)
{
	if (dso->identity.build_id.size)
		return &dso->identity.build_id;
	return dso->build_id.size && !dso->mapped_at ? &dso->build_id : &unchecked_id;
}

static void ask_again(const struct identifier *identifier, struct process *process, struct map *map)
{
	if (clock__now(CLOCK_MONOTONIC) < identifier->hung_since + RETRY_TIME) {
		map->announced = 0;
		maps__uncover(&process->maps);
	}
}

static int identify_file(struct identifier *identifier, struct process *process, struct map *map,
			 bool answered)
{
	struct dso *dso = map->dso;
	struct dso_check check = answered ? dso->check : (struct dso_check){ .error = -ETIMEDOUT };
	struct build_id id = check.id.size ? check.id : *fallback_id(dso);
	uint64_t mapped_at = dso->mapped_at;

	map->identified = !build_id__equal(&id, &unchecked_id);
	if (!map->identified && !answered)
		ask_again(identifier, process, map);
	if (!dso->build_id.size && map->identified)
		dso->build_id = id;
	if (build_id__equal(&id, &dso->build_id))
		return 0;
	if (map__reidentify(map, &(struct mapping){ .identity = dso->identity, .path = dso->path },
			    &id))
		return -ENOMEM;
	map->dso->check = check;
	map->dso->mapped_at = mapped_at;
	return 0;
}

static int find_moved_text(struct identifier *identifier, const struct thread *thread,
			   struct map *map)
{
	CLEANUP(map_question__put)
	struct map_question *question = ask(identifier, NULL, thread->tid, map, 0);

	map->may_be_moved_text = !question;
	if (!question)
		ask_again(identifier, thread->process, map);
	if (!question || question->result)
		return 0;
	map->offset = question->mapping.offset;
	return map__reidentify(map, &question->mapping, &(struct build_id){ 0 });
}

static bool is_generated(const struct dso *dso)
{
	return dso->generated || binary_kind__of(dso->path, false) == BINARY_JIT;
}

static int identify_map(struct identifier *identifier, struct stream *stream,
			const struct thread *thread, struct map *map)
{
	bool answered = true;

	if (!is_generated(map->dso))
		answered = check_file(identifier, stream, thread->tid, map);
	if (is_generated(map->dso) && map->may_be_moved_text) {
		if (find_moved_text(identifier, thread, map))
			return -ENOMEM;
		if (!is_generated(map->dso))
			answered = check_file(identifier, stream, thread->tid, map);
	}
	return is_generated(map->dso) ?
		       identify_generated(identifier, stream, thread->process, map) :
		       identify_file(identifier, thread->process, map, answered);
}

int identifier__identify(struct identifier *identifier, struct stream *stream,
			 struct needed_map *needed)
{
	struct dso *dso = needed->map.dso;
	uint64_t named_size = dso->check.named_size;
	struct map *map;
	int ret;

	if (!needed->thread || !(needed->map.prot & PROT_EXEC) || needed->map.identified)
		return 0;
	/* A process of another ABI has another vDSO, and it lies below 4 GiB. */
	if (!strcmp(dso->path, "[vdso]") && (sizeof(long) == 4 || needed->map.start > UINT32_MAX))
		dso->build_id = identifier->vdso_id;
	if (!is_file(dso) && !is_generated(dso))
		return 0;
	map = maps__own(&needed->thread->process->maps, &needed->map);
	if (!map)
		return -ENOMEM;
	/* The first use counts for the dso that it turns out to be. */
	if (needed->first_use)
		dso->used_in = 0;
	ret = identify_map(identifier, stream, needed->thread, map);
	needed->first_use = TAKE(map->dso->used_in, stream->file.number) != stream->file.number ||
			    map->dso->check.named_size > named_size;
	needed->map = *map;
	return ret;
}

int identifier__start(struct identifier *identifier)
{
	autoelf struct elf_file *vdso = NULL;

	/* The vDSO is the kernel's, so it is safe to read here. */
	if (!elf_file__open_vdso(&vdso))
		identifier->vdso_id = vdso->build_id;
	if (getrandom(&identifier->jit_salt, sizeof(identifier->jit_salt), 0) < 0)
		return -errno;
	return work_queue__start(&identifier->queue, mapped_file__mount);
}

bool identifier__stop(struct identifier *identifier)
{
	if (identifier->hung_since && !work_queue__wait(&identifier->queue, PATIENCE))
		return false;
	work_queue__stop(&identifier->queue);
	return true;
}
