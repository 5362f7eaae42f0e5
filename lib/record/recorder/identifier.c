// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/identifier.h"

#include <sys/mman.h>
#include <sys/random.h>

#include "base/io.h"
#include "code/binaries/made_id.h"
#include "code/elf/elf_file.h"
#include "record/recorder/jit_process.h"
#include "system/host/mapped_file.h"
#include "system/host/moved_text.h"

/* How long samples wait for an answer. */
#define PATIENCE (200 * MSEC)
/* For so long, samples ask again about a map that has had no answer. */
#define RETRY_TIME (5 * SEC)
/* A build-id seldom stands for two programs, so a file mapped anew is checked at most so often. */
#define RECHECK_INTERVAL (200 * MSEC)

struct map_errand {
	struct errand base;
	struct stream *stream;
	mapped_file_check *check; /* of the file, if one is to be opened */
	struct file_ids *ids;
	struct mapping mapping;
	char path[PATH_MAX];
	int result;
	struct file_id found;
};

struct jit_errand {
	struct errand base;
	struct stream *stream;
	struct jit_survey survey;
	uint64_t salt;
};

static int read_note(void *context, int fd)
{
	struct map_errand *errand = context;

	return elf_reader__build_id(fd, &errand->found.id);
}

static int identify(void *context, int fd)
{
	struct map_errand *errand = context;
	const struct build_id *mapped = &errand->mapping.identity.build_id;
	int ret = file_ids__identify(errand->ids, fd, &errand->found);

	if (mapped->size &&
	    (ret == -ENOEXEC || (!ret && !build_id__equal(mapped, &errand->found.noted))))
		return -ESTALE;
	errand->result = ret;
	return ret == -ENOEXEC ? 0 : ret;
}

static void open_file(struct errand *base)
{
	struct map_errand *errand = (struct map_errand *)base;
	autoclose int fd =
		mapped_file__open(base->chore.tid, &errand->mapping, errand->check, errand);

	if (fd < 0)
		errand->result = fd;
}

static void look_for_text(struct errand *base)
{
	struct map_errand *errand = (struct map_errand *)base;

	if (!moved_text__find(base->chore.tid, &errand->mapping, errand->path))
		errand->result = -ENOENT;
}

/* Gives NULL if the thread has been forgotten, or there is no answer; the map then says so. */
static int find_answered(const struct map_errand *errand, bool answered, struct map **found)
{
	struct thread *thread = tasks__find(&errand->stream->tasks, errand->base.chore.tid);
	struct maps *maps = thread ? &thread->process->maps : NULL;
	const struct map *shared = maps ? maps__find(maps, errand->mapping.start) : NULL;
	struct map *map = shared ? maps__own(maps, shared) : NULL;

	*found = answered ? map : NULL;
	if (map && !answered)
		map->unanswered_in = errand__round(errand->stream->time);
	return shared && !map ? -ENOMEM : 0;
}

static int take_note(struct errand *base, bool answered)
{
	const struct map_errand *errand = (struct map_errand *)base;
	struct map *map;
	int ret = find_answered(errand, answered, &map);

	if (map && !errand->result)
		map->dso->build_id = errand->found.id;
	return ret;
}

static int take_check(struct errand *base, bool answered)
{
	const struct map_errand *errand = (struct map_errand *)base;
	struct map *map;
	int ret = find_answered(errand, answered, &map);
	struct dso *dso;

	if (!map)
		return ret;
	dso = map->dso;
	/* A copy with more names is saved in place of the one that this file has used. */
	if (!errand->result && errand->found.named_size > dso->check.named_size)
		dso->gained_names = true;
	dso->check =
		(struct dso_check){ .time = MAX(errand->stream->time, 1), .error = errand->result };
	if (!errand->result) {
		dso->check.id = errand->found.id;
		dso->check.named_size = errand->found.named_size;
	}
	dso->generated = errand->result == -ENOEXEC || (errand->result && !dso->build_id.size &&
							binary_path__is_memfd(dso->path));
	return 0;
}

static int take_text(struct errand *base, bool answered)
{
	const struct map_errand *errand = (struct map_errand *)base;
	struct map *map;
	int ret = find_answered(errand, answered, &map);

	if (!map)
		return ret;
	map->may_be_moved_text = false;
	if (errand->result)
		return 0;
	map->offset = errand->mapping.offset;
	return map__reidentify(map, &errand->mapping, &(struct build_id){ 0 });
}

static const struct errand_type about_note = { PATIENCE, open_file, .take = take_note },
				about_file = { PATIENCE, open_file, .take = take_check },
				about_text = { PATIENCE, look_for_text, .take = take_text };

/* Gives -EAGAIN or -ENOMEM; or -ETIMEDOUT if the map has just had no answer. */
static int ask(struct identifier *identifier, struct stream *stream, const struct errand_type *type,
	       const struct thread *thread, const struct map *map)
{
	const struct dso *dso = map->dso;
	struct map_errand *errand;

	if (map->unanswered_in == errand__round(stream->time))
		return -ETIMEDOUT;
	errand = malloc(sizeof(*errand));
	if (!errand)
		return -ENOMEM;
	*errand = (struct map_errand){
		{ { .tid = thread->tid, .work.path = errand->path }, .type = type },
		stream,
		type == &about_note ? read_note : identify,
		identifier->ids,
		.mapping = { map->start, map->end, .identity = dso->identity, .path = errand->path,
			     .parents = thread->process->parents }
	};
	if (type == &about_file && dso->mapped_at)
		errand->mapping.time = stream__wall_time(stream, dso->mapped_at);
	/* The search writes to the path, and it is the process that may keep it waiting. */
	if (type == &about_text)
		errand->base.chore.work =
			(struct work){ .lane = work__lane_of_process(thread->process->pid) };
	snprintf(errand->path, PATH_MAX, "%s", dso->path);
	return errands__ask(&identifier->errands, &errand->base);
}

static bool is_file(const struct dso *dso)
{
	return dso->path[0] == '/' && binary_kind__of(dso->path, false) == BINARY_USER;
}

static void read_all_of(struct identifier *identifier, struct stream *stream,
			const struct process *process)
{
	struct errands *errands = &identifier->errands;
	const struct map *map;

	for (uint64_t at = 0; (map = maps__next(&process->maps, at));) {
		struct dso *dso = map->dso;

		at = map->end;
		/* No file has this number, so it serves to ask about each dso just once. */
		if (TAKE(dso->used_in, UINT64_MAX) == UINT64_MAX || dso->build_id.size ||
		    !is_file(dso) ||
		    ask(identifier, stream, &about_note, process->threads, map) != -EAGAIN)
			continue;
		while (!errands__is_over(errands))
			io__is_readable(errands__fd(errands), PATIENCE);
		errands__end(errands);
	}
}

void identifier__read_all(struct identifier *identifier, struct stream *stream)
{
	for (struct process *process = stream->tasks.processes; process;
	     process = process->hh.next) {
		if (identifier->saves_jit_lists && !process->jit.ancestors[0].forked_at)
			jit_process__find_ancestors(&process->jit, process->pid,
						    stream->namespace_offset);
		read_all_of(identifier, stream, process);
	}
}

static void survey_jit(struct errand *base)
{
	jit_survey__run(&((struct jit_errand *)base)->survey);
}

static int take_jit(struct errand *base, bool answered)
{
	const struct jit_errand *errand = (struct jit_errand *)base;
	struct thread *thread = tasks__find(&errand->stream->tasks, base->chore.tid);

	if (thread)
		jit_process__identify(thread->process, answered ? &errand->survey : NULL,
				      errand->salt);
	return 0;
}

/* /proc/PID/stat waits for a process that is in an exec. */
static int ask_about_jit(struct identifier *identifier, struct stream *stream,
			 const struct thread *thread)
{
	static const struct errand_type type = { PATIENCE, survey_jit, .take = take_jit };
	struct jit_errand *errand = malloc(sizeof(*errand));

	if (!errand)
		return -ENOMEM;
	*errand = (struct jit_errand){
		{ { .tid = thread->tid, .work.lane = work__lane_of_process(thread->process->pid) },
		  .type = &type },
		stream,
		jit_process__survey(thread->process, stream),
		identifier->jit_salt + ++identifier->nr_salted
	};
	return errands__ask(&identifier->errands, &errand->base);
}

/* Shared memory is called what perf knows as generated code. A file keeps its path. */
static int identify_generated(struct identifier *identifier, struct stream *stream,
			      const struct thread *thread, struct map *map)
{
	const struct process *process = thread->process;
	struct mapping as = { .path = ANONYMOUS_PATH };

	if (identifier->saves_jit_lists && !process->jit.id.size)
		return ask_about_jit(identifier, stream, thread);
	if (is_file(map->dso) && !binary_path__is_memfd(map->dso->path))
		as = (struct mapping){ .identity = map->dso->identity, .path = map->dso->path };
	else
		map->offset = map->start;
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

/* What the kernel read, or we did at the start, holds even if the file is out of reach now. */
static const struct build_id *fallback_id(const struct dso *dso)
{
	if (dso->identity.build_id.size)
		return &dso->identity.build_id;
	return dso->build_id.size && !dso->mapped_at ? &dso->build_id : &unchecked_id;
}

static void ask_again(const struct identifier *identifier, struct process *process, struct map *map)
{
	if (clock__now(CLOCK_MONOTONIC) < identifier->errands.hung_since + RETRY_TIME) {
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

static bool is_generated(const struct dso *dso)
{
	return dso->generated || binary_kind__of(dso->path, false) == BINARY_JIT;
}

/* Each answer changes the map or its dso, so the next call goes on with the next step. */
static int identify_map(struct identifier *identifier, struct stream *stream,
			const struct thread *thread, struct map *map)
{
	int ret = 0;

	if (!is_generated(map->dso) && is_due(map->dso, stream->time))
		ret = ask(identifier, stream, &about_file, thread, map);
	else if (is_generated(map->dso) && map->may_be_moved_text)
		ret = ask(identifier, stream, &about_text, thread, map);
	if (ret && ret != -ETIMEDOUT)
		return ret;
	if (!is_generated(map->dso))
		return identify_file(identifier, thread->process, map, !ret);
	if (ret)
		ask_again(identifier, thread->process, map);
	return identify_generated(identifier, stream, thread, map);
}

int identifier__identify(struct identifier *identifier, struct stream *stream,
			 struct needed_map *needed)
{
	struct dso *dso = needed->map.dso;
	bool gained_names;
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
	gained_names = TAKE(dso->gained_names, false);
	ret = identify_map(identifier, stream, needed->thread, map);
	if (ret)
		return ret;
	needed->first_use =
		TAKE(map->dso->used_in, stream->file.number) != stream->file.number || gained_names;
	needed->map = *map;
	return 0;
}

int identifier__start(struct identifier *identifier)
{
	autoelf struct elf_file *vdso = NULL;

	/* The vDSO is the kernel's, so it is safe to read here. */
	if (!elf_file__open_vdso(&vdso))
		identifier->vdso_id = vdso->build_id;
	if (getrandom(&identifier->jit_salt, sizeof(identifier->jit_salt), 0) < 0)
		return -errno;
	return chores__start(&identifier->errands.chores, mapped_file__mount);
}
