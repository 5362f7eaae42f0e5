// SPDX-License-Identifier: GPL-2.0-only
#include "record/capture/counters.h"

#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "record/capture/event.h"

/* Another session's trial holds counters too, but only for a moment. */
#define ATTEMPTS 3
#define PAUSE_US 2000

/*
 * Opening checks a group against an empty PMU. A pinned one goes before all that take turns, and
 * if it still finds no room, the kernel makes its read() give nothing.
 */
static bool is_turned_away(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid, int cpu)
{
	int fds[PLAN_MAX_GROUP_SIZE], fd = 0;
	bool turned_away = false;
	size_t count = 0;
	uint64_t value;

	for (size_t i = 0; i < nr_attrs && fd >= 0; i++) {
		struct perf_event_attr attr = attrs[i];

		/* These take no counter, and closing them is slow. */
		if (attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT)
			continue;
		attr.pinned = attr.disabled = !count;
		attr.read_format = 0;
		fd = event__open(&attr, pid, cpu, count ? fds[0] : -1, 0);
		if (fd >= 0)
			fds[count++] = fd;
	}
	if (fd >= 0 && count && !ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0))
		turned_away = read(fds[0], &value, sizeof(value)) == 0;
	/* The leader goes first: each member that leaves a live group reschedules the PMU. */
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	return turned_away;
}

static bool fits(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid, int cpu)
{
	for (int attempt = 1; is_turned_away(attrs, nr_attrs, pid, cpu); attempt++) {
		if (attempt == ATTEMPTS)
			return false;
		usleep(PAUSE_US);
	}
	return true;
}

bool counters__suffice(const struct perf_event_attr *attrs, size_t nr_attrs, pid_t pid,
		       const struct cpus *cpus)
{
	cpu_set_t before[MAX_CPUS / CPU_SETSIZE], only[MAX_CPUS / CPU_SETSIZE] = { 0 };
	int cpu = cpus__next(cpus, 0);
	struct cpus online;
	bool result;

	if (cpu < 0)
		return fits(attrs, nr_attrs, pid, pid ? sched_getcpu() : -1);
	if (cpus__online("", &online))
		return true;
	while (cpu >= 0 && !cpus__has(&online, cpu))
		cpu = cpus__next(cpus, cpu + 1);
	if (cpu < 0 || pid)
		return cpu < 0 || fits(attrs, nr_attrs, pid, cpu);

	/* A thread's group is put on a PMU only while the thread runs there. */
	CPU_SET_S(cpu, sizeof(only), only);
	if (sched_getaffinity(0, sizeof(before), before) ||
	    sched_setaffinity(0, sizeof(only), only))
		return true;
	result = fits(attrs, nr_attrs, pid, cpu);
	sched_setaffinity(0, sizeof(before), before);
	return result;
}

bool counters__never_count(void)
{
	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE,
					  .config = PERF_COUNT_HW_CPU_CYCLES,
					  .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
					  .exclude_kernel = 1,
					  .exclude_hv = 1 };
	autoclose int fd = event__open(&cycles, 0, -1, -1, 0);
	char *page = fd < 0 ? MAP_FAILED :
			      mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct {
		uint64_t count, running;
	} reading;

	if (page == MAP_FAILED)
		return false;
	/* Something to count: thousands of cycles, with a trip through the kernel among them. */
	for (volatile char *at = page; at < page + getpagesize(); at++)
		*at = 1;
	munmap(page, getpagesize());
	return read(fd, &reading, sizeof(reading)) == sizeof(reading) && reading.running &&
	       !reading.count;
}

const char *counters__advice(void)
{
	char text[16];

	if (!io__read_line(text, sizeof(text), "/proc/sys/kernel/nmi_watchdog") &&
	    strcmp(text, "0") != 0)
		return "pinned events hold counters, as the NMI watchdog can: set "
		       "kernel.nmi_watchdog=0, stop any program that pins them, or split the group";
	return "pinned events of another program hold counters: stop it, or split the group";
}
