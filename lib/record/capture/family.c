// SPDX-License-Identifier: GPL-2.0-only
/* Targets that are a family of processes: those of --pid and --tree, and a unit's on cgroup v1. */
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>

#include "record/capture/internal.h"
#include "record/plan/planner.h"
#include "system/host/task_stat.h"

/* Each scan finds the children born to those that the one before had not yet reached. */
#define TREE_SCANS 4

/* For a process that nobody named: it may have ended, and one that is refused ends nothing. */
static int attach_relative(struct capture *capture, pid_t pid, struct error *err)
{
	struct error why;
	int ret = target__attach_task(capture, pid, &why);
	bool started = capture->next_host_check;

	if (!ret || ret == -ESRCH)
		return 0;
	if (ret == -ENOMEM || (!started && ret != -EACCES && ret != -EPERM)) {
		*err = why;
		return ret;
	}
	/* In the table, it is not tried again. */
	if (scan__process(capture, pid))
		return error__oom(err);
	return capture__fall_back(capture, err, FALLBACK_UNATTACHED_PROCESSES,
				  "%" PRIu64 " of the target's processes are not sampled; the "
				  "last: %s. %s",
				  ++capture->unattached_processes, why.cause, why.cure);
}

static bool is_known(struct capture *capture, pid_t pid)
{
	return tasks__find(&capture->stream->tasks, pid);
}

static int list_descendants(const struct capture *capture, struct pid_list *descendants)
{
	const struct options *options = capture->config.options;

	return proc__descendants("", options->tasks, options->nr_tasks, descendants);
}

static int attach_tree(struct capture *capture, struct error *err)
{
	bool found_new = true;
	int ret = 0;

	for (int scan = 0; !ret && scan < TREE_SCANS && TAKE(found_new, false); scan++) {
		autopids struct pid_list descendants = { 0 };

		if (list_descendants(capture, &descendants))
			return error__oom(err);
		for (size_t i = 0; !ret && i < descendants.nr; i++) {
			if (is_known(capture, descendants.pids[i]))
				continue;
			found_new = true;
			ret = attach_relative(capture, descendants.pids[i], err);
		}
	}
	return ret;
}

static int note_left_out(struct capture *capture, struct error *err)
{
	autopids struct pid_list descendants = { 0 };
	char comm[COMM_SIZE], first[COMM_SIZE + 32];
	size_t count = 0;

	if (list_descendants(capture, &descendants))
		return error__oom(err);
	for (size_t i = 0; i < descendants.nr; i++) {
		/* With -p $$, the command that asks is a child too. */
		if (proc__comm("", descendants.pids[i], comm) || !strcmp(comm, "perfrecd-ctl"))
			continue;
		if (!count++)
			snprintf(first, sizeof(first), "%s (pid %d)", comm, descendants.pids[i]);
	}
	if (count)
		snprintf(capture->target_notice, sizeof(capture->target_notice),
			 "--pid leaves out %zu running %s %s: add --tree to record %s too", count,
			 count == 1 ? "child process," : "child processes, such as", first,
			 count == 1 ? "it" : "them");
	return 0;
}

int family__attach(struct capture *capture, struct error *err)
{
	const struct options *options = capture->config.options;
	int ret = 0;

	/* This comes first, as the children that are born from the attach on are recorded. */
	if (options->target == TARGET_PIDS && !options->tree)
		ret = note_left_out(capture, err);
	for (size_t i = 0; !ret && i < options->nr_tasks; i++)
		ret = target__attach_task(capture, options->tasks[i], err);
	return ret || !options->tree || options->tree_listed ? ret : attach_tree(capture, err);
}

/* Where another thread lives, that one may have taken the pid at an exec, and kept its events. */
static bool has_survived(const struct thread *thread, const struct task_record *exit)
{
	struct task_stat task;

	for (const struct thread *other = thread->process->threads; other; other = other->next)
		if (other != thread && !other->exit_time)
			return false;
	/* Most have been reaped by now, and this costs a tenth of a look at /proc. */
	if (kill(exit->pid, 0) && errno == ESRCH)
		return false;
	return !task_stat__of_process(exit->pid, &task) && !task.exiting &&
	       task.parent == exit->parent_pid;
}

/* The exec of a program that changes a task's rights ends its events, as an exit does. */
int capture__follow_exit(struct capture *capture, const struct perf_event_header *record)
{
	const struct task_record *exit = (const void *)record;
	struct tasks *tasks = &capture->stream->tasks;
	struct thread *thread;
	struct error why;
	int ret;

	if (!capture->stream->per_task || record->type != PERF_RECORD_EXIT ||
	    record->size < sizeof(*exit) || exit->pid != exit->tid ||
	    !(thread = tasks__find(tasks, exit->tid)) || !has_survived(thread, exit))
		return 1;
	ret = attach__open(capture, exit->pid, exit->tid, &capture->cpus, ATTACH_ALL, &why);
	if (capture__fall_back(capture, NULL, "set-user-id",
			       "%" PRIu64 " processes lost their events to a set-user-ID or "
			       "set-group-ID program. %s%s. A cgroup's events would stay",
			       ++capture->privileged_execs, ret ? "The last is not sampled: " : "",
			       ret ? why.cause :
				     "Each is attached anew, but for its first moments and any "
				     "child from then"))
		return -ENOMEM;
	if (ret)
		return 1;
	tasks__exec(tasks, thread);
	thread->process->stale = true;
	return lineage__adopt(capture, exit->pid) ?: scan__thread(capture, exit->pid, exit->tid);
}

/* This only makes us quicker: the unit is looked at several times a second too. */
static void watch_unit(struct capture *capture)
{
	const char *directory = capture->unit.directory;
	char parent[PATH_MAX];

	if (capture->cgroup.watch < 0)
		capture->cgroup.watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	memcpy(parent, directory, sizeof(parent));
	inotify_add_watch(capture->cgroup.watch, dirname(parent), IN_CREATE | IN_ONLYDIR);
	inotify_add_watch(capture->cgroup.watch, directory, IN_CREATE | IN_MODIFY);
}

static int list_unit(struct capture *capture, struct error *err)
{
	watch_unit(capture);
	pid_list__release(&capture->unit_processes);
	return cgroup__processes(capture->unit.directory, &capture->unit_processes) ?
		       error__oom(err) :
		       0;
}

int family__attach_listed(struct capture *capture, struct error *err)
{
	const struct pid_list *processes = &capture->unit_processes;
	int ret = 0;

	for (size_t i = 0; !ret && i < processes->nr; i++)
		if (processes->pids[i] != getpid() && !is_known(capture, processes->pids[i]))
			ret = attach_relative(capture, processes->pids[i], err);
	return ret;
}

int family__attach_unit(struct capture *capture, struct error *err)
{
	return target__locate_unit(capture, err) ?:
		       list_unit(capture, err)	 ?:
						   family__attach_listed(capture, err);
}

int family__list_unit(struct capture *capture, bool due, struct error *err)
{
	struct error stopped;
	char events[4096];

	while (read(capture->cgroup.watch, events, sizeof(events)) > 0)
		;
	/* It may come back in another slice. */
	if (due && access(capture->unit.directory, F_OK) != 0)
		target__locate_unit(capture, &stopped);
	return list_unit(capture, err);
}
