// SPDX-License-Identifier: GPL-2.0-only
/* Writes the records that give a sample its names: tasks, mappings and cgroups. */
#include <sys/mman.h>

#include "perfdata/format.h"
#include "perfdata/off_cpu.h"
#include "record/stream/internal.h"
#include "system/host/kernel.h"

size_t record__begin(struct stream *stream, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t start = stream->out.size;

	buf__add(&stream->out, &header, sizeof(header));
	return start;
}

void record__add_text(struct stream *stream, const char *text, size_t length)
{
	buf__add(&stream->out, text, length);
	buf__add_zeros(&stream->out, ALIGN8(length + 1) - length);
}

void record__end(struct stream *stream, size_t start, const struct stream_event *event, pid_t pid,
		 pid_t tid)
{
	struct buf *out = &stream->out;

	buf__add_u32(out, pid);
	buf__add_u32(out, tid);
	buf__add_u64(out, stream->time);
	if (event->stored.sample_type & PERF_SAMPLE_CPU)
		buf__add_u64(out, 0);
	buf__add_u64(out, event->id);
	if (!out->failed)
		((struct perf_event_header *)(out->data + start))->size = out->size - start;
}

static void write_task(struct stream *stream, uint32_t type, const struct process *process,
		       pid_t tid)
{
	pid_t parent = tid == process->pid ? process->parent : process->pid;
	/* Without this flag perf would give a new process the maps that its parent has now. */
	uint16_t misc = type == PERF_RECORD_FORK ? PERF_RECORD_MISC_FORK_EXEC : 0;
	size_t start = record__begin(stream, type, misc);
	uint32_t ids[] = { process->pid, parent, tid, parent };

	buf__add(&stream->out, ids, sizeof(ids));
	buf__add_u64(&stream->out, stream->time);
	record__end(stream, start, stream->events, process->pid, tid);
}

static void write_comm(struct stream *stream, pid_t pid, pid_t tid, const char *comm)
{
	size_t start;

	if (!comm[0])
		return;
	start = record__begin(stream, PERF_RECORD_COMM, 0);
	buf__add_u32(&stream->out, pid);
	buf__add_u32(&stream->out, tid);
	record__add_text(stream, comm, strlen(comm));
	record__end(stream, start, stream->events, pid, tid);
}

void announce__comm(struct stream *stream, const struct thread *thread)
{
	write_comm(stream, thread->process->pid, thread->tid, thread->comm);
}

void announce__thread(struct stream *stream, struct thread *thread)
{
	struct process *process = thread->process;

	/* A FORK makes perf drop what it knew under that tid, so everything else comes again. */
	if (process->announced < stream->file.first_announcement) {
		process->announced = ++stream->announcements;
		maps__uncover(&process->maps);
		write_task(stream, PERF_RECORD_FORK, process, process->pid);
		write_comm(stream, process->pid, process->pid, process->comm);
	}
	if (thread->tid != process->pid) {
		write_task(stream, PERF_RECORD_FORK, process, thread->tid);
		announce__comm(stream, thread);
	}
	thread->announced = process->announced;
}

void announce__exit(struct stream *stream, struct thread *thread)
{
	if (!stream__has_announced(stream, thread))
		return;
	write_task(stream, PERF_RECORD_EXIT, thread->process, thread->tid);
	/* perf forgets a thread at its EXIT, and the maps with their leader. */
	thread->announced = 0;
	if (thread->tid == thread->process->pid)
		thread->process->announced = 0;
}

static void write_map(struct stream *stream, pid_t pid, const struct map *map)
{
	const struct dso *dso = map->dso;
	uint16_t misc = (dso->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
			(dso->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0) |
			(map->prot & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	size_t start = record__begin(stream, PERF_RECORD_MMAP2, misc);
	pid_t tid = dso->kernel ? 0 : pid;
	struct buf *out = &stream->out;

	buf__add_u32(out, pid);
	buf__add_u32(out, tid);
	buf__add_u64(out, map->start);
	buf__add_u64(out, map->end - map->start);
	buf__add_u64(out, map->offset);
	if (dso->build_id.size) {
		buf__add(out, &dso->build_id.size, 1);
		buf__add_zeros(out, 3);
		buf__add(out, dso->build_id.bytes, BUILD_ID_MAX);
	} else {
		buf__add(out, &dso->identity, offsetof(struct file_identity, build_id));
	}
	buf__add_u32(out, map->prot);
	buf__add_u32(out, map->flags);
	record__add_text(stream, dso->path, dso__path_length(dso));
	record__end(stream, start, stream->events, pid, tid);
}

static bool is_first_use(const struct stream *stream, const struct map *map)
{
	return map->prot & PROT_EXEC &&
	       TAKE(map->dso->used_in, stream->file.number) != stream->file.number;
}

static int add_needed(struct stream *stream, struct needed_map needed)
{
	struct needed_map *slot = ARRAY_APPEND(stream->needed_maps, stream->nr_needed_maps);

	if (!slot)
		return -ENOMEM;
	*slot = needed;
	return 0;
}

static int announce_map(struct stream *stream, const struct thread *thread,
			const struct map *shared)
{
	struct process *process = thread ? thread->process : &stream->tasks.kernel;
	struct map *map;

	if (shared->announced == process->announced)
		return 0;
	map = maps__own(&process->maps, shared);
	if (!map)
		return -ENOMEM;
	map->announced = process->announced;
	map->dso->kernel = !thread;
	return add_needed(stream,
			  (struct needed_map){ thread, *map, .unwritten = true,
					       .first_use = thread && is_first_use(stream, map) });
}

static int list_dso(struct stream_file *file, struct dso *dso)
{
	struct dso **slot;

	if (dso->listed_in == file->number || !dso->build_id.size)
		return 0;
	slot = ARRAY_APPEND(file->dsos, file->nr_dsos);
	if (!slot)
		return -ENOMEM;
	*slot = dso__get(dso);
	dso->listed_in = file->number;
	return 0;
}

int stream__list_jit_id(struct stream *stream, const struct build_id *id)
{
	struct dso *dso =
		dso__intern(&stream->tasks.dsos,
			    &(struct mapping){ .identity.build_id = *id, .path = ANONYMOUS_PATH });
	int ret = dso ? list_dso(&stream->file, dso) : -ENOMEM;

	if (dso)
		dso__put(dso);
	return ret;
}

int stream__write_maps(struct stream *stream)
{
	size_t count = TAKE(stream->nr_needed_maps, 0);
	autofree struct needed_map *maps = TAKE_PTR(stream->needed_maps);
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (!maps[i].unwritten)
			continue;
		write_map(stream, maps[i].thread ? maps[i].thread->process->pid : -1, &maps[i].map);
		ret = list_dso(&stream->file, maps[i].map.dso);
	}
	return ret;
}

void stream__put_off_maps(struct stream *stream)
{
	size_t count = TAKE(stream->nr_needed_maps, 0);
	autofree struct needed_map *maps = TAKE_PTR(stream->needed_maps);

	for (const struct needed_map *needed = maps; count; count--, needed++) {
		struct process *process =
			needed->thread ? needed->thread->process : &stream->tasks.kernel;
		/* Listing it has made it the process's own, so this takes no memory. */
		struct map *map =
			needed->unwritten ? maps__own(&process->maps, &needed->map) : NULL;

		if (needed->first_use)
			needed->map.dso->used_in = 0;
		if (map)
			map->announced = 0;
		process->program_announced = process->maps.all_announced = 0;
		maps__uncover(&process->maps);
	}
}

/* Such a session will have a frame there, so the kernel's symbols are a cost of its start. */
static bool samples_kernel_stacks(const struct stream *stream)
{
	const struct stream_event *first = stream->events;
	const struct perf_event_attr *attr;

	while (first->planned->memory && first + 1 < stream->events + stream->nr_events)
		first++;
	attr = &first->planned->attr;
	return attr__is_cpu_time(attr) && attr__needs_unwinding(attr) && !attr->exclude_kernel;
}

/* perf wants the kernel's own map even with no sample in it, first, and in one piece. */
int announce__kernel(struct stream *stream)
{
	struct process *kernel = &stream->tasks.kernel;
	int ret = 0, found = 0;
	const struct map *map;
	uint64_t text = 0;

	kernel->announced = ++stream->announcements;
	for (uint64_t at = 0; !ret && (map = maps__next(&kernel->maps, at));) {
		struct map *piece;

		at = map->end;
		if (strncmp(map->dso->path, KERNEL_NAME, strlen(KERNEL_NAME)) != 0)
			continue;
		text = text ?: map->start;
		if (!found++)
			ret = announce_map(stream, NULL, map);
		else if ((piece = maps__own(&kernel->maps, map)))
			piece->announced = kernel->announced;
		else
			ret = -ENOMEM;
	}
	ret = ret ?: stream__write_maps(stream);
	return ret || !text || !samples_kernel_stacks(stream) ?
		       ret :
		       announce__address(stream, NULL, text);
}

int announce__address(struct stream *stream, const struct thread *thread, uint64_t address)
{
	struct process *process = thread ? thread->process : &stream->tasks.kernel;
	const struct map *map = maps__find(&process->maps, address);

	if (!map)
		return 0;
	if (!thread && is_first_use(stream, map) &&
	    add_needed(stream, (struct needed_map){ .map = *map, .first_use = true }))
		return -ENOMEM;
	process->maps.covered[1] = process->maps.covered[0];
	process->maps.covered[0] =
		(struct address_range){ map->start, MIN(map->end, PERF_CONTEXT_MAX) - map->start };
	return announce_map(stream, thread, map);
}

/*
 * A process's first map in a file is its program, even if no sample is in it, so that the file
 * tells which build ran.
 */
int announce__program(struct stream *stream, const struct thread *thread)
{
	struct process *process = thread->process;
	const struct map *map = maps__program(&process->maps);

	/* With few maps and no program, it may be in the middle of an exec. */
	if (map || process->maps.nr >= MAPS_BELOW_PROGRAM)
		process->program_announced = process->announced;
	return map ? announce_map(stream, thread, map) : 0;
}

/* A FORK makes a reader drop whatever it knew under that number. */
static void displace(struct stream *stream, pid_t id)
{
	struct thread *thread = tasks__find(&stream->tasks, id);
	struct process *process = thread ? thread->process : NULL;

	if (!process)
		HASH_FIND_INT(stream->tasks.processes, &id, process);
	if (process)
		process->announced = 0;
}

int stream__announce_copy(struct stream *stream, const struct process *copy)
{
	int ret = 0;

	if (stream->tasks.kernel.announced < stream->file.first_announcement)
		ret = announce__kernel(stream);
	stream__put_off_maps(stream);
	if (!copy->pid)
		return ret;
	displace(stream, copy->pid);
	write_task(stream, PERF_RECORD_FORK, copy, copy->pid);
	write_comm(stream, copy->pid, copy->pid, copy->comm);
	for (const struct map *map = maps__next(&copy->maps, 0); !ret && map;
	     map = maps__next(&copy->maps, map->end)) {
		write_map(stream, copy->pid, map);
		ret = list_dso(&stream->file, map->dso);
	}
	return ret;
}

void stream__announce_thread_of_copy(struct stream *stream, const struct process *copy, pid_t tid,
				     const char *comm)
{
	if (tid != copy->pid) {
		displace(stream, tid);
		write_task(stream, PERF_RECORD_FORK, copy, tid);
	}
	write_comm(stream, copy->pid, tid, comm);
}

int announce__all_maps(struct stream *stream, const struct thread *thread)
{
	struct maps *maps = &thread->process->maps;
	uint64_t announcement = thread->process->announced;
	const struct map *map;
	int ret = 0;

	if (maps->covered[0].size == PERF_CONTEXT_MAX)
		return 0;
	if (TAKE(maps->all_announced, announcement) == announcement) {
		const uint64_t *fresh = (const uint64_t *)maps->fresh.data;

		for (size_t i = 0; !ret && i < maps->fresh.size / sizeof(*fresh); i++)
			if ((map = maps__find(maps, fresh[i])))
				ret = announce_map(stream, thread, map);
	} else {
		for (uint64_t at = 0; !ret && (map = maps__next(maps, at));) {
			at = map->end;
			ret = announce_map(stream, thread, map);
		}
	}
	maps->fresh.size = 0;
	maps->covered[0] = (struct address_range){ 0, PERF_CONTEXT_MAX };
	return ret;
}

static void write_cgroup(struct stream *stream, uint64_t id, const char *text)
{
	size_t start = record__begin(stream, PERF_RECORD_CGROUP, 0);

	buf__add_u64(&stream->out, id);
	record__add_text(stream, text, strlen(text));
	record__end(stream, start, stream->events, 0, 0);
}

void announce__cgroup(struct stream *stream, struct cgroup *cgroup)
{
	if (TAKE(cgroup->listed_in, stream->file.number) == stream->file.number)
		return;
	write_cgroup(stream, cgroup->id, cgroup->path);
	if (cgroup->labels.size)
		write_cgroup(stream, cgroup->id | CGROUP_LABELS_BIT, labels__text(&cgroup->labels));
}
