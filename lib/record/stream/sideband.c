// SPDX-License-Identifier: GPL-2.0-only
/* Applies the kernel's reports of forks, exits, names, mappings and cgroups to the task table. */
#include <sys/mman.h>

#include "record/stream/internal.h"

/* Nothing reports an munmap, so /proc is asked again when a process has gained this many maps. */
#define MAPS_GROWTH 1024

static void apply_exit(struct stream *stream, const struct task_record *record)
{
	struct thread *thread = tasks__find(&stream->tasks, record->tid);

	if (thread) {
		announce__exit(stream, thread);
		tasks__exit(&stream->tasks, thread, stream->time);
	}
	tasks__reap(&stream->tasks, stream->time);
}

static int apply_comm(struct stream *stream, const struct comm_record *record)
{
	struct thread *thread = tasks__get(&stream->tasks, record->pid, record->tid);
	char comm[COMM_SIZE] = { 0 };

	if (!thread)
		return -ENOMEM;
	if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		tasks__exec(&stream->tasks, thread);
		thread->process->jit = (struct process_jit){ .exec_time = stream->time };
	}
	memcpy(comm, record->comm, strnlen(record->comm, COMM_SIZE - 1));
	thread__rename(thread, comm);

	if (stream->dropping)
		thread->process->announced = 0;
	else if (stream__has_announced(stream, thread) ||
		 (thread->tid == record->pid &&
		  thread->process->announced >= stream->file.first_announcement))
		announce__comm(stream, thread);
	return 0;
}

static int apply_mmap2(struct stream *stream, const struct mmap2_record *record)
{
	struct thread *thread = tasks__get(&stream->tasks, record->pid, record->tid);
	struct mapping mapping = { record->start,
				   record->start + record->size,
				   record->offset,
				   record->prot,
				   record->flags,
				   .path = record->path,
				   .time = MAX(stream->time, 1) };
	struct file_identity *identity = &mapping.identity;
	struct process *process;

	if (!thread)
		return -ENOMEM;
	if (mapping.end <= mapping.start)
		return 0;
	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		identity->build_id.size = MIN(record->build_id_size, BUILD_ID_MAX);
		memcpy(identity->build_id.bytes, record->build_id, identity->build_id.size);
	} else {
		*identity = (struct file_identity){ record->major, record->minor, record->inode,
						    .generation = record->generation };
	}

	process = thread->process;
	/* A jitdump is saved when generated code is announced. */
	if (process->jit.saved_for && strstr(record->path, "/jit-"))
		process->announced = process->jit.saved_for = 0;
	if (process->maps.nr > 2 * process->nr_loaded_maps + MAPS_GROWTH &&
	    tasks__outdate(&stream->tasks, process))
		return -ENOMEM;
	return maps__insert(&process->maps, &stream->tasks.dsos, &mapping);
}

int sideband__feed(struct stream *stream, const struct perf_event_header *record)
{
	const struct task_record *task = (const void *)record;
	const struct comm_record *comm = (const void *)record;
	const struct cgroup_record *cgroup = (const void *)record;

	if (record->type == PERF_RECORD_CGROUP)
		return record__holds_text(record, sizeof(*cgroup)) ?
			       tasks__add_cgroup(&stream->tasks, cgroup->id, cgroup->path) :
			       0;
	/* Tasks outside our pid namespace have pid 0, and cannot be told apart. */
	if (record->size < sizeof(*task) || task->pid <= 0)
		return 0;

	if (record->type == PERF_RECORD_FORK)
		return tasks__fork(&stream->tasks, task->pid, task->tid, task->parent_pid,
				   task->parent_tid, stream->time);
	if (record->type == PERF_RECORD_EXIT)
		apply_exit(stream, task);
	if (record->type == PERF_RECORD_COMM && record__holds_text(record, sizeof(*comm)))
		return apply_comm(stream, comm);
	if (record->type == PERF_RECORD_MMAP2 &&
	    record__holds_text(record, sizeof(struct mmap2_record)))
		return apply_mmap2(stream, (const void *)record);
	return 0;
}
