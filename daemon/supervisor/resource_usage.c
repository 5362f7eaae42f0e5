// SPDX-License-Identifier: GPL-2.0-only
/* The CPU time and memory of all our processes. */
#include "supervisor/resource_usage.h"

#include <string.h>

#include "base/io.h"
#include "system/host/proc.h"
#include "system/host/task_stat.h"

struct sum {
	uint64_t processes, ticks, pages;
};

/* A process and its descendants, whose CPU time outlasts them. */
struct family {
	pid_t head;
	uint64_t ticks, earlier_ticks;
};

static uint64_t add_processes(struct sum *sum, pid_t head)
{
	autopids struct pid_list queue = { 0 };
	uint64_t ticks = 0;

	pid_list__add(&queue, head);
	for (size_t i = 0; i < queue.nr; i++) {
		autopids struct pid_list threads = { 0 };
		struct task_stat usage;

		if (!task_stat__of_living(queue.pids[i], &usage))
			continue;
		sum->processes++;
		sum->pages += usage.resident_pages;
		ticks += usage.cpu_ticks;
		proc__threads("", queue.pids[i], &threads);
		for (size_t t = 0; t < threads.nr; t++)
			proc__children("", threads.pids[t], &queue);
	}
	return ticks;
}

/* head is 0 if there is no such process now. */
static void add_family(struct sum *sum, struct family *family, pid_t head)
{
	uint64_t ticks = head ? add_processes(sum, head) : 0;

	if (head != family->head)
		*family = (struct family){ head, 0, family->earlier_ticks + family->ticks };
	/* A child that is reaped while we look is missed, and a fall would pass for a restart. */
	family->ticks = MAX(family->ticks, ticks);
	sum->ticks += family->earlier_ticks + family->ticks;
}

/* Under systemd a companion is no child of ours, but has the cgroup beside ours. */
static pid_t main_pid_of_unit(const char *program)
{
	char cgroups[PATH_MAX], pids[256], *own;

	if (io__read_line(cgroups, sizeof(cgroups), "/proc/self/cgroup"))
		return 0;
	own = strstr(cgroups, "0::/");
	if (!own || io__read_line(pids, sizeof(pids), "/sys/fs/cgroup%s/../%s.service/cgroup.procs",
				  strchr(own, '/'), program))
		return 0;
	return (pid_t)strtol(pids, NULL, 10);
}

json_t *resource_usage__status(const struct supervisor *sup)
{
	static struct family own, units[NR_COMPANIONS];
	struct sum sum = { 0 };

	add_family(&sum, &own, getpid());
	for (size_t i = 0; sup->arguments.no_companions && i < NR_COMPANIONS; i++)
		add_family(&sum, &units[i], main_pid_of_unit(companion_programs[i]));
	return json_pack("{sI sf sI}", "processes", (json_int_t)sum.processes, "cpu_seconds",
			 (double)sum.ticks / (double)sysconf(_SC_CLK_TCK), "resident_bytes",
			 (json_int_t)sum.pages * getpagesize());
}
