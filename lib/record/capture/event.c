// SPDX-License-Identifier: GPL-2.0-only
/* The one place that calls perf_event_open(). */
#include <sys/syscall.h>

#include "base/io.h"
#include "record/capture/internal.h"

int event__open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		unsigned long flags)
{
	/* The kernel writes its own size into an attr that it finds too large. */
	struct perf_event_attr copy = *attr;
	long fd;

	copy.size = sizeof(copy);
	/* A member has its leader's layout for the file's sake, but few PMUs take branches. */
	if (!copy.sample_period) {
		copy.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
		copy.branch_sample_type = 0;
	}
	fd = TEMP_FAILURE_RETRY(syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd,
					flags | PERF_FLAG_FD_CLOEXEC));
	return fd < 0 ? -errno : (int)fd;
}

static int explain_rights(struct error *err, const struct perf_event_attr *attr, pid_t pid)
{
	static const char cure[] = "Run it through the service, or with sudo.";
	char text[16];
	long level;

	io__read_line(text, sizeof(text), "/proc/sys/kernel/perf_event_paranoid");
	level = strtol(text, NULL, 10);
	if (!geteuid() && level <= 2)
		return error__cure(err, "Root needs CAP_PERFMON too, and a container's seccomp "
					"filter or a security module may forbid perf_event_open.");
	if (level > 2)
		return error__cure(
			err, "kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN. %s",
			level,
			geteuid() ? cure :
				    "Add SYS_ADMIN to the container's capabilities, or set the "
				    "value to 2.");
	if (pid < 0 && level > 0)
		return error__cure(
			err,
			"kernel.perf_event_paranoid is %ld, so recording whole CPUs needs "
			"CAP_PERFMON. %s Your own processes need neither: give --pid "
			"or a command.",
			level, cure);
	if (!attr->exclude_kernel && level > 1)
		return error__cure(
			err,
			"kernel.perf_event_paranoid is %ld, so sampling the kernel needs "
			"CAP_PERFMON. %s",
			level, cure);
	return error__cure(err, "%s needs CAP_PERFMON. %s",
			   pid > 0 ? "A process that is not yours" : "This event", cure);
}

static const char *cure_for(int code, const struct perf_event_attr *attr)
{
	switch (code) {
	case ESRCH:
		return "The process has ended, or never was: check the id.";
	case EMFILE:
	case ENFILE:
		return "Each event needs a descriptor for each CPU and thread. Raise the limit on "
		       "open files, or record fewer events, or a cgroup.";
	case ENOSYS:
		return "This kernel or sandbox has no perf events (CONFIG_PERF_EVENTS).";
	case EBUSY:
		return "Another program has the PMU to itself. Stop it first.";
	case ENOSPC:
		return "The CPU has no free counter or breakpoint register. Ask for fewer.";
	case EOVERFLOW:
		return "Ask for fewer frames, or raise kernel.perf_event_max_stack.";
	case ENODATA:
		return "This event needs a helper to lead it: '{cpu/mem-loads-aux/,EVENT}:S'.";
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return "This machine cannot count it; virtual machines often have no PMU. "
		       "'perfrecd-ctl events' lists what it can, such as cpu-clock.";
	default:
		if (attr->type == PERF_TYPE_BREAKPOINT)
			return "The address must be a multiple of the length, and x86 cannot watch "
			       "reads alone: write rw.";
		return "Check the event's terms and modifiers. 'perfrecd-ctl probe' shows what "
		       "this host allows.";
	}
}

int event__explain(struct error *err, int code, const char *name,
		   const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	char place[48] = "";

	code = abs(code);
	if (pid > 0)
		snprintf(place, sizeof(place), " for task %d", pid);
	else if (pid < 0 && cpu >= 0)
		snprintf(place, sizeof(place), " on CPU %d", cpu);
	if (code == ENOENT)
		error__set(err, code, "cannot open '%s'%s: no PMU has this event", name, place);
	else
		error__errno(err, code, "cannot open '%s'%s", name, place);
	if (code == EACCES || code == EPERM)
		return explain_rights(err, attr, pid);
	return error__cure(err, "%s", cure_for(code, attr));
}
