// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/tasks.h"

#include <search.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "system/host/proc.h"
#include "system/host/task_stat.h"

static const char *boot_id(void)
{
	static char text[40];

	io__read_line(text, sizeof(text), "/proc/sys/kernel/random/boot_id");
	return text;
}

static json_t *identify(pid_t pid)
{
	struct task_stat task;
	uint64_t start = task_stat__of_living(pid, &task) ? task.start_ticks : 0;

	return json_pack("{si sI}", "pid", pid, "start_time", (json_int_t)start);
}

json_t *tasks__identify(const struct options *options, pid_t command)
{
	json_int_t now = (json_int_t)(clock__now(CLOCK_BOOTTIME) / (SEC / sysconf(_SC_CLK_TCK)));
	autopids struct pid_list descendants = { 0 };
	json_t *tasks = json_array();

	for (size_t i = 0; i < options->nr_tasks; i++)
		json_array_append_new(tasks, identify(options->tasks[i]));
	/* They stay the session's when their parents end, and nothing leads to them any more. */
	if (options->tree)
		proc__descendants("", options->tasks, options->nr_tasks, &descendants);
	for (size_t i = 0; i < descendants.nr; i++)
		json_array_append_new(tasks, identify(descendants.pids[i]));
	return json_pack("{ss sI so so*}", "boot_id", boot_id(), "since", now, "tasks", tasks,
			 "command", command ? identify(command) : NULL);
}

/* Its pid if the task is still the same one, else 0. Pid 1 is init in every boot. */
static pid_t living_pid(const json_t *identity, const json_t *known)
{
	pid_t pid = (pid_t)json__count(known, "pid");
	struct task_stat task;

	if (pid == 1)
		return pid;
	if (!task_stat__of_living(pid, &task) ||
	    task.start_ticks != json__count(known, "start_time"))
		return 0;
	return strcmp(json__string(identity, "boot_id"), boot_id()) ? 0 : pid;
}

bool tasks__alive(const json_t *identity)
{
	const json_t *command = json_object_get(identity, "command");
	const json_t *tasks = json_object_get(identity, "tasks"), *task;
	size_t i;

	if (command && !living_pid(identity, command))
		return false;
	json_array_foreach(tasks, i, task)
		if (living_pid(identity, task))
			return true;
	return !json_array_size(tasks);
}

static int add_target(struct options *options, pid_t pid)
{
	if (!pid)
		return 0;
	if (!ARRAY_APPEND(options->tasks, options->nr_tasks))
		return -ENOMEM;
	options->tasks[options->nr_tasks - 1] = pid;
	return 0;
}

/* The processes born to the target during the session had inherited the last worker's events. */
static int add_descendants(struct options *options, uint64_t since)
{
	autopids struct pid_list all = { 0 };
	int ret = proc__descendants("", options->tasks, options->nr_tasks, &all);
	struct task_stat task;

	for (size_t i = 0; !ret && i < all.nr; i++)
		if (task_stat__of_living(all.pids[i], &task) && task.start_ticks >= since &&
		    lfind(&task.parent, options->tasks, &options->nr_tasks, sizeof(pid_t),
			  pids__compare))
			ret = add_target(options, all.pids[i]);
	return ret;
}

int tasks__retarget(const json_t *identity, struct options *options, pid_t *command)
{
	const json_t *task;
	size_t i;

	*command = living_pid(identity, json_object_get(identity, "command"));
	free(TAKE_PTR(options->tasks));
	options->nr_tasks = 0;
	json_array_foreach(json_object_get(identity, "tasks"), i, task)
		if (add_target(options, living_pid(identity, task)))
			return -ENOMEM;
	/* The command is past its exec, so it is now a process like any other. */
	if (options->target == TARGET_COMMAND) {
		options->target = TARGET_PIDS;
		if (add_target(options, TAKE(*command, 0)))
			return -ENOMEM;
	}
	if (options->target != TARGET_PIDS && options->target != TARGET_TIDS)
		return 0;
	if (!options->nr_tasks)
		return -ESRCH;
	options->tree_listed = options->no_inherit;
	if (options->target == TARGET_TIDS || options->no_inherit || options->tree)
		return 0;
	return add_descendants(options, json__count(identity, "since"));
}
