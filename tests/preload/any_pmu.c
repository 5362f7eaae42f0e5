// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lets every hardware event open, played by page faults. Those that would have branches or Intel's
 * mem-loads-aux never fire, nor do any with $DEAD_PMU. Each open for another process goes to
 * $OPENED as "FD LEADER CPU ATTR".
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static void note(const struct perf_event_attr *attr, long fd, int leader, int cpu)
{
	FILE *log = getenv("OPENED") ? fopen(getenv("OPENED"), "ae") : NULL;

	if (!log)
		return;
	fprintf(log, "%ld %d %d ", fd, leader, cpu);
	for (size_t i = 0; i < PERF_ATTR_SIZE_VER5; i++)
		fprintf(log, "%02x", ((const unsigned char *)attr)[i]);
	fputc('\n', log);
	fclose(log);
}

static void play(struct perf_event_attr *attr)
{
	int silent = attr->branch_sample_type || attr->config == 0x8203 || getenv("DEAD_PMU");

	if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
	    attr->type == PERF_TYPE_BREAKPOINT)
		return;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = silent ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_PAGE_FAULTS;
	attr->sample_type &= ~(__u64)PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = 0;
}

/* Linux's calling conventions pass these the same way as the variable arguments of libc's. */
long syscall(long number, void *first, long pid, long cpu, long leader, long flags, long last);

long syscall(long number, void *first, long pid, long cpu, long leader, long flags, long last)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), fd;
	struct perf_event_attr attr = { 0 };

	if (number != SYS_perf_event_open)
		return real(number, first, pid, cpu, leader, flags, last);
	memcpy(&attr, first, PERF_ATTR_SIZE_VER5);
	attr.size = PERF_ATTR_SIZE_VER5;
	play(&attr);
	fd = real(number, &attr, pid, cpu, leader, flags);
	if (fd >= 0 && (int)pid > 0 && (int)pid != real(SYS_getpid))
		note(first, fd, leader, cpu);
	return fd;
}
