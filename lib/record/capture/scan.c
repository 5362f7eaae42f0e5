// SPDX-License-Identifier: GPL-2.0-only
/* Fills the task table from /proc, for what no side-band record has told us. */
#include "base/clock.h"
#include "base/memory.h"
#include "record/capture/internal.h"
#include "system/host/cgroup.h"
#include "system/host/kernel.h"
#include "system/host/task_stat.h"

#define TRIM_INTERVAL (10 * SEC)

struct loading {
	struct maps maps;
	struct dso **dsos;
};

static int add_mapping(void *context, const struct mapping *mapping)
{
	struct loading *loading = context;

	return maps__insert(&loading->maps, loading->dsos, mapping);
}

/* It may still have records in the rings, up to this moment. */
static void presume_dead(struct stream *stream, struct thread *thread)
{
	tasks__exit(&stream->tasks, thread, stream__now(stream));
}

void capture__name_thread(struct capture *capture, struct thread *thread)
{
	struct process *process = thread->process;
	struct task_status status;
	char comm[COMM_SIZE];

	if (!proc__comm("", thread->tid, comm))
		thread__rename(thread, comm);
	else
		presume_dead(capture->stream, thread);
	if (!process->stale)
		return;
	if (thread->tid != process->pid)
		proc__comm("", process->pid, process->comm);
	if (!process->parent && !proc__status("", process->pid, &status))
		process->parent = status.parent;
}

/* Once sampling may have begun, we cannot wait for the process's mmap lock. */
static int load_maps(struct capture *capture, const struct thread *thread)
{
	struct tasks *tasks = &capture->stream->tasks;
	struct process *process = thread->process;
	int ret;

	if (capture->next_host_check)
		return tasks__outdate(tasks, process);
	ret = maps__read(&process->maps, &tasks->dsos, thread->tid,
			 capture->config.plan->sideband.mmap_data);
	process->nr_loaded_maps = process->maps.nr;
	process->stale = false;
	return ret == -ENOMEM ? ret : 0;
}

int scan__thread(struct capture *capture, pid_t pid, pid_t tid)
{
	struct thread *thread = tasks__get(&capture->stream->tasks, pid, tid);

	if (!thread)
		return -ENOMEM;
	capture__name_thread(capture, thread);
	/* A leader that has exited shows no maps, though its other threads do. */
	return thread->process->stale || !thread->process->maps.nr ? load_maps(capture, thread) : 0;
}

/* For most processes, one small file tells all but the maps. */
static int scan_single(struct capture *capture, const struct task_stat *task)
{
	struct thread *thread = tasks__get(&capture->stream->tasks, task->pid, task->pid);
	uint64_t now = stream__now(capture->stream);
	struct process *process;

	if (!thread)
		return -ENOMEM;
	process = thread->process;
	thread__rename(thread, task->comm);
	process->parent = task->parent;
	if (!task->forked && task->layout[2])
		process->jit.ancestors[0].forked_at = MAX(now - MIN(now, task->age), 1);
	return process->stale ? load_maps(capture, thread) : 0;
}

int scan__process(struct capture *capture, pid_t pid)
{
	autopids struct pid_list threads = { 0 };
	struct task_stat task;
	int ret = 0;

	/* That file waits for a process in an exec, so it is only for the start. */
	if (!capture->next_host_check && !task_stat__of_process(pid, &task) && task.nr_threads == 1)
		return scan_single(capture, &task);
	proc__threads("", pid, &threads);
	for (size_t i = 0; !ret && i < threads.nr; i++)
		ret = scan__thread(capture, pid, threads.pids[i]);
	return ret;
}

static int load_kernel(struct capture *capture)
{
	struct tasks *tasks = &capture->stream->tasks;
	struct loading loading = { .dsos = &tasks->dsos };
	int ret = modules__refresh("", &capture->modules) ?:
			  kernel__visit("", &capture->modules, add_mapping, &loading);

	if (!ret && loading.maps.nr) {
		loading.maps = TAKE(tasks->kernel.maps, loading.maps);
		tasks->kernel.announced = 0;
	}
	maps__clear(&loading.maps);
	return ret == -ENOMEM ? ret : 0;
}

struct cgroup_scan {
	struct tasks *tasks;
	const char *top; /* as the kernel's records call it; "" for the root */
	size_t count;
};

static int add_cgroup(void *context, uint64_t id, const char *path)
{
	struct cgroup_scan *scan = context;
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s%s", scan->top, path[1] || !*scan->top ? path : "");
	scan->count++;
	return tasks__add_cgroup(scan->tasks, id, whole);
}

/* Nothing reports a cgroup's removal. Those outside the target count as removed. */
static int load_cgroups(struct capture *capture)
{
	const struct cgroup_target *target = &capture->cgroup;
	struct cgroup_scan scan = { &capture->stream->tasks, .top = "" };
	char directory[PATH_MAX];
	struct error err;
	int ret;

	if (target->fd >= 0) {
		memcpy(directory, target->directory, sizeof(directory));
		scan.top = directory + strlen(target->mount);
	} else if (cgroup__mount("", directory, &err)) {
		directory[0] = '\0';
	}
	tasks__doubt_cgroups(scan.tasks, stream__now(capture->stream));
	ret = *directory ? cgroup__walk(directory, add_cgroup, &scan) : 0;
	capture->cgroups_at_scan = scan.count;
	capture->has_gone_cgroups = true;
	return ret;
}

/* Finds the threads whose EXIT we never saw, as it was lost or they had left the cgroup. */
static int sweep_threads(struct capture *capture)
{
	struct tasks *tasks = &capture->stream->tasks;
	autopids struct pid_list members = { 0 };
	bool has_cgroup = capture->cgroup.fd >= 0;

	if (has_cgroup && cgroup__threads(capture->cgroup.directory, &members))
		return -ENOMEM;
	if (members.nr)
		qsort(members.pids, members.nr, sizeof(pid_t), pids__compare);
	capture->threads_at_sweep = 0;
	for (struct thread *thread = tasks->threads; thread; thread = thread->hh.next) {
		if (thread->exit_time)
			continue;
		if (has_cgroup ? members.nr && bsearch(&thread->tid, members.pids, members.nr,
						       sizeof(pid_t), pids__compare) :
				 proc__exists("", thread->tid))
			capture->threads_at_sweep++;
		else
			presume_dead(capture->stream, thread);
	}
	return 0;
}

/* Only the living may count for then, or the limit would rise with each sweep. */
static bool has_doubled(size_t now, size_t then)
{
	return now > 2 * then + 256;
}

int scan__refresh(struct capture *capture, bool records_lost)
{
	struct stream *stream = capture->stream;
	bool first = !capture->kernel_loaded_at;
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	int ret = 0;

	if (first)
		capture->threads_at_sweep = HASH_COUNT(stream->tasks.threads);
	tasks__reap(&stream->tasks, stream->time);
	if ((records_lost ||
	     has_doubled(HASH_COUNT(stream->tasks.threads), capture->threads_at_sweep)) &&
	    sweep_threads(capture))
		return -ENOMEM;
	if (capture->has_gone_cgroups)
		capture->has_gone_cgroups = tasks__reap_cgroups(&stream->tasks, stream->time);
	if (now >= capture->next_trim) {
		capture->next_trim = now + TRIM_INTERVAL;
		memory__give_back();
	}

	/* No record tells of a module's loading. They are read again between files. */
	if (first || (capture->kernel_loaded_for != stream->file.number &&
		      now > capture->kernel_loaded_at + 10 * SEC)) {
		capture->kernel_loaded_for = stream->file.number;
		capture->kernel_loaded_at = now;
		ret = load_kernel(capture);
	}
	if (!ret && capture->config.plan->sideband.cgroup &&
	    (first || records_lost ||
	     has_doubled(HASH_COUNT(stream->tasks.cgroups), capture->cgroups_at_scan)))
		ret = load_cgroups(capture);
	return ret;
}
