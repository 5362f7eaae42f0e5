// SPDX-License-Identifier: GPL-2.0-only
#include "record/stream/tasks.h"

#include <utlist.h>

#include "base/clock.h"
#include "code/runtimes/address.h"
#include "code/unwind/cut.h"

#define EXIT_GRACE_TIME (100 * MSEC)

static void remove_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	struct baseline *baseline, *next;

	LL_FOREACH_SAFE(thread->baselines, baseline, next)
		free(baseline);
	if (thread->exit_time)
		DL_DELETE2(tasks->dead, thread, prev_dead, next_dead);
	DL_DELETE(process->threads, thread);
	HASH_DEL(tasks->threads, thread);
	tasks->recent = NULL;
	free(thread);
	if (process->threads)
		return;
	HASH_DEL(tasks->processes, process);
	maps__clear(&process->maps);
	free(process);
}

static void remove_cgroup(struct tasks *tasks, struct cgroup *cgroup)
{
	HASH_DEL(tasks->cgroups, cgroup);
	tasks->recent_cgroup = NULL;
	buf__release(&cgroup->labels);
	free(cgroup);
}

void tasks__release(struct tasks *tasks)
{
	struct thread *thread, *next;

	HASH_ITER(hh, tasks->threads, thread, next)
		remove_thread(tasks, thread);
	maps__clear(&tasks->kernel.maps);
	pid_list__release(&tasks->outdated);
	for (struct cgroup *cgroup = tasks->cgroups; cgroup; cgroup = cgroup->hh.next)
		buf__release(&cgroup->labels);
	HASH_FREE_ALL(tasks->cgroups);
	buf__release(&tasks->new_cgroups);
}

struct thread *tasks__find(struct tasks *tasks, pid_t tid)
{
	if (!tasks->recent || tasks->recent->tid != tid)
		HASH_FIND_INT(tasks->threads, &tid, tasks->recent);
	return tasks->recent;
}

static struct process *find_process(struct tasks *tasks, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(tasks->processes, &pid, process);
	return process;
}

struct thread *tasks__get(struct tasks *tasks, pid_t pid, pid_t tid)
{
	struct thread *thread = tasks__find(tasks, tid);
	struct process *process;

	if (thread && thread->process->pid == pid)
		return thread;
	if (thread)
		remove_thread(tasks, thread);

	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return NULL;
	process = find_process(tasks, pid);
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process) {
			free(thread);
			return NULL;
		}
		process->pid = pid;
		process->stale = true;
		HASH_ADD_INT(tasks->processes, pid, process);
	}
	tasks->nr_ever++;
	thread->tid = tid;
	thread->process = process;
	DL_APPEND(process->threads, thread);
	HASH_ADD_INT(tasks->threads, tid, thread);
	return thread;
}

void thread__rename(struct thread *thread, const char comm[COMM_SIZE])
{
	memcpy(thread->comm, comm, COMM_SIZE);
	if (thread->tid == thread->process->pid)
		memcpy(thread->process->comm, comm, COMM_SIZE);
}

int tasks__fork(struct tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
		uint64_t time)
{
	struct thread *thread = tasks__find(tasks, tid), *parent;
	struct process *process;

	if (thread)
		remove_thread(tasks, thread);
	while (pid == tid && (process = find_process(tasks, pid)))
		remove_thread(tasks, process->threads);

	thread = tasks__get(tasks, pid, tid);
	if (!thread)
		return -ENOMEM;
	process = thread->process;
	if (pid == tid)
		process->parent = process->parents.pids[0] = parent_pid;

	parent = tasks__find(tasks, parent_tid);
	if (!parent || parent == thread || parent->process->pid != parent_pid)
		return 0;
	thread__rename(thread, parent->comm);
	if (parent->process == process || pid != tid)
		return 0;
	process->parents.pids[1] = parent->process->parent;
	process->parents.pids[2] = parent->process->parents.pids[1];
	/* The parent's may never have been read, as it had gone by then. */
	process->stale = parent->process->stale || !parent->process->maps.nr;
	process->nr_loaded_maps = parent->process->nr_loaded_maps;
	maps__copy(&process->maps, &parent->process->maps);
	process->jit.exec_time = parent->process->jit.exec_time;
	process->jit.ancestors[0] = (struct ancestor){ time, parent_pid, parent->process->jit.id };
	memcpy(process->jit.ancestors + 1, parent->process->jit.ancestors,
	       (MAX_ANCESTORS - 1) * sizeof(struct ancestor));
	return 0;
}

void tasks__exec(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	struct thread *other, *next;

	/*
	 * If another thread called exec, it is the one that never exited, and it now goes by the
	 * leader's tid. Its counters carry on, so their baselines move with it.
	 */
	DL_FOREACH_SAFE(process->threads, other, next) {
		if (other == thread)
			continue;
		if (thread->exit_time && !other->exit_time) {
			struct baseline *kept = other->baselines;

			other->baselines = thread->baselines;
			thread->baselines = kept;
		}
		remove_thread(tasks, other);
	}
	if (thread->exit_time)
		DL_DELETE2(tasks->dead, thread, prev_dead, next_dead);
	thread->exit_time = 0;

	maps__clear(&process->maps);
	process->stale = false;
	process->announced = 0;
	process->runtimes = (struct process_runtimes){ 0 };
}

void tasks__exit(struct tasks *tasks, struct thread *thread, uint64_t time)
{
	if (thread->exit_time)
		return;
	thread->exit_time = MAX(time, 1);
	DL_APPEND2(tasks->dead, thread, prev_dead, next_dead);
}

void tasks__reap(struct tasks *tasks, uint64_t time)
{
	while (tasks->dead && tasks->dead->exit_time + EXIT_GRACE_TIME < time)
		remove_thread(tasks, tasks->dead);
}

void tasks__mark_stale(struct tasks *tasks)
{
	struct baseline *baseline;

	for (struct thread *thread = tasks->threads; thread; thread = thread->hh.next) {
		thread->process->stale = true;
		LL_FOREACH(thread->baselines, baseline)
			baseline->id = 0;
	}
}

int tasks__outdate(struct tasks *tasks, struct process *process)
{
	return TAKE(process->outdated, true) ? 0 : pid_list__add(&tasks->outdated, process->pid);
}

struct process *tasks__take_outdated(struct tasks *tasks)
{
	while (tasks->outdated.nr) {
		struct process *process =
			find_process(tasks, tasks->outdated.pids[--tasks->outdated.nr]);

		if (process && TAKE(process->outdated, false))
			return process;
	}
	pid_list__release(&tasks->outdated);
	return NULL;
}

static bool is_made_up(const struct map *map)
{
	return map->start >= RUNTIME_ADDRESS_START && map->start <= CUT_MARK_START;
}

/* The path of a file gains a word when the file is deleted. */
static bool is_same_code(const struct map *known, const struct map *shown)
{
	const struct dso *dso = known->dso;
	const char *rest = shown->dso->path + strnlen(shown->dso->path, strlen(dso->path));

	return known->start <= shown->start && known->end >= shown->end &&
	       !strncmp(dso->path, shown->dso->path, strlen(dso->path)) &&
	       (!*rest || !strcmp(rest, " (deleted)")) &&
	       (!shown->dso->identity.inode ||
		(known->offset - known->start == shown->offset - shown->start &&
		 (!dso->identity.inode || dso->identity.inode == shown->dso->identity.inode)));
}

int tasks__take_maps(struct tasks *tasks, struct process *process, const struct maps *shown)
{
	bool is_same_program = false;
	const struct map *map, *known;
	struct maps maps = { 0 };
	int ret = 0;

	/* The kernel's records tell more of a map than /proc does, unless some were missed. */
	for (map = maps__next(shown, 0); !ret && map; map = maps__next(shown, map->end)) {
		bool is_same;

		known = maps__find(&process->maps, map->start);
		is_same = known && is_same_code(known, map);
		is_same_program |= is_same && map->dso->identity.inode;
		if (known && !process->stale && (is_same || map->is_to_come))
			ret = maps__insert_copy(&maps, &tasks->dsos, known);
		else if (is_same || !map->is_to_come)
			ret = maps__insert_copy(&maps, &tasks->dsos, map);
	}
	/* /proc knows nothing of these, and the stack of a wait that goes on has their addresses.
	 */
	for (map = maps__next(&process->maps, RUNTIME_ADDRESS_START);
	     !ret && map && is_made_up(map); map = maps__next(&process->maps, map->end))
		ret = maps__insert_copy(&maps, &tasks->dsos, map);
	if (ret) {
		maps__clear(&maps);
		return ret;
	}
	/* It has had an exec that no record told of. */
	if (process->nr_loaded_maps + process->jit.exec_time && !is_same_program) {
		process->jit = (struct process_jit){ 0 };
		process->runtimes = (struct process_runtimes){ 0 };
	}
	maps__clear(&process->maps);
	process->maps = maps;
	process->nr_loaded_maps = maps.nr;
	process->announced = process->unanswered_in = 0;
	process->stale = false;
	return 0;
}

int tasks__add_cgroup(struct tasks *tasks, uint64_t id, const char *path)
{
	struct cgroup *cgroup = tasks__find_cgroup(tasks, id);

	if (!cgroup) {
		size_t size = strlen(path) + 1;

		cgroup = calloc(1, sizeof(*cgroup) + size);
		if (!cgroup)
			return -ENOMEM;
		cgroup->id = id;
		memcpy(cgroup->path, path, size);
		HASH_ADD(hh, tasks->cgroups, id, sizeof(id), cgroup);
		buf__add_u64(&tasks->new_cgroups, id);
	}
	cgroup->gone_at = 0;
	return tasks->new_cgroups.failed ? -ENOMEM : 0;
}

struct cgroup *tasks__take_new_cgroup(struct tasks *tasks)
{
	struct buf *ids = &tasks->new_cgroups;
	struct cgroup *cgroup = NULL;

	while (!cgroup && ids->size) {
		ids->size -= sizeof(uint64_t);
		cgroup = tasks__find_cgroup(tasks, *(uint64_t *)(ids->data + ids->size));
	}
	return cgroup;
}

void tasks__doubt_cgroups(struct tasks *tasks, uint64_t time)
{
	for (struct cgroup *cgroup = tasks->cgroups; cgroup; cgroup = cgroup->hh.next)
		cgroup->gone_at = cgroup->gone_at ?: time;
}

size_t tasks__reap_cgroups(struct tasks *tasks, uint64_t time)
{
	struct cgroup *cgroup, *next;
	size_t left = 0;

	HASH_ITER(hh, tasks->cgroups, cgroup, next) {
		if (cgroup->gone_at && cgroup->gone_at + EXIT_GRACE_TIME < time)
			remove_cgroup(tasks, cgroup);
		else
			left += cgroup->gone_at != 0;
	}
	return left;
}
