// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/task_stat.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"

#define EXITING 0x4
#define FORKED_WITHOUT_EXEC 0x40

/* The fields, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	/* User and system time: its own, then that of the children that it has reaped. */
	STAT_FIRST_TIME = 14,
	STAT_LAST_TIME = 17,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_RESIDENT = 24,
	STAT_START_CODE = 26,
	STAT_END_CODE,
	STAT_START_STACK,
	STAT_CPU = 39
};

static int parse(pid_t pid, char *text, struct task_stat *task)
{
	uint64_t fields[STAT_CPU + 1] = { 0 }, now = clock__now(CLOCK_BOOTTIME);
	/* The second field is the name in brackets, which may hold anything. */
	char *rest = strrchr(text, ')');
	const char *name = strchr(text, '('), *name_end = rest, *state;

	strsep(&rest, " ");
	state = rest;
	if (!state)
		return -ESRCH;
	for (size_t i = STAT_STATE; rest && i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
	*task = (struct task_stat){
		.pid = pid,
		.parent = (pid_t)fields[STAT_PARENT],
		.runnable = *state == 'R',
		.zombie = *state == 'Z' || *state == 'X',
		.forked = fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC,
		.exiting = fields[STAT_FLAGS] & EXITING,
		.cpu = fields[STAT_CPU],
		.nr_threads = fields[STAT_THREADS],
		.start_ticks = fields[STAT_START_TIME],
		.age = now - MIN(now, fields[STAT_START_TIME] * (SEC / sysconf(_SC_CLK_TCK))),
		.resident_pages = fields[STAT_RESIDENT],
		.layout = { fields[STAT_START_CODE], fields[STAT_END_CODE],
			    fields[STAT_START_STACK] },
	};
	if (name && name < name_end)
		memcpy(task->comm, name + 1, MIN(name_end - name - 1, COMM_SIZE - 1));
	for (size_t i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
		task->cpu_ticks += fields[i];
	return 0;
}

int task_stat__of_process(pid_t pid, struct task_stat *task)
{
	char text[1024];

	return io__read_line(text, sizeof(text), "/proc/%d/stat", pid) ?: parse(pid, text, task);
}

int task_stat__of_thread(pid_t tid, struct task_stat *task)
{
	char text[1024];

	return io__read_line(text, sizeof(text), "/proc/%d/task/%d/stat", tid, tid) ?:
		       parse(tid, text, task);
}

bool task_stat__of_program(pid_t pid, struct task_stat *task)
{
	return !task_stat__of_process(pid, task) && task->layout[2];
}

bool task_stat__of_living(pid_t pid, struct task_stat *task)
{
	return !task_stat__of_process(pid, task) && (!task->zombie || task->nr_threads > 1);
}
