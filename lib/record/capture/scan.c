// SPDX-License-Identifier: GPL-2.0-only
/* Fills the task table from /proc, for what no side-band record has told us. */
#include "base/clock.h"
#include "record/capture/internal.h"
#include "system/host/cgroup.h"
#include "system/host/kernel.h"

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

int scan__process(struct capture *capture, pid_t pid)
{
	autopids struct pid_list threads = { 0 };
	int ret = 0;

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

static int add_cgroup(void *context, uint64_t id, const char *path)
{
	struct stream *stream = context;

	return tasks__add_cgroup(&stream->tasks, id, path, stream->time);
}

/* Nothing reports a cgroup's removal. Those that the last scan missed too are dropped. */
static int load_cgroups(struct capture *capture)
{
	struct stream *stream = capture->stream;
	char mount[PATH_MAX];
	struct error err;
	int ret = cgroup__mount("", mount, &err) ? 0 : cgroup__walk(mount, add_cgroup, stream);

	tasks__forget_cgroups(&stream->tasks, TAKE(capture->cgroups_scanned, stream->time));
	capture->cgroups_at_scan = HASH_COUNT(stream->tasks.cgroups);
	return ret;
}

/* Finds the threads whose EXIT we never saw. */
static void sweep_threads(struct capture *capture)
{
	struct tasks *tasks = &capture->stream->tasks;

	for (struct thread *thread = tasks->threads; thread; thread = thread->hh.next)
		if (!thread->exit_time && !proc__exists("", thread->tid))
			presume_dead(capture->stream, thread);
	capture->threads_at_sweep = HASH_COUNT(tasks->threads);
}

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
	if (records_lost ||
	    has_doubled(HASH_COUNT(stream->tasks.threads), capture->threads_at_sweep))
		sweep_threads(capture);
	tasks__reap(&stream->tasks, stream->time);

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
