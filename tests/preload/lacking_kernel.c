// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes perf_event_open() fail with $LACK_ERRNO for each attr that uses the feature $LACK. Other
 * hardware events are played by software ones: cycles by page faults, the rest by minor faults.
 * LACK=watches leaves inotify without any.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool uses(const struct perf_event_attr *attr, const char *feature)
{
	static int calls;
	bool hardware = attr->type == PERF_TYPE_HARDWARE;
	const struct {
		const char *name;
		bool used;
	} features[] = {
		{ "inherit-sample-read", attr->inherit && attr->sample_type & PERF_SAMPLE_READ },
		{ "format-lost", attr->read_format & PERF_FORMAT_LOST },
		{ "mmap-build-id", attr->build_id },
		{ "cgroup-records", attr->cgroup || attr->sample_type & PERF_SAMPLE_CGROUP },
		{ "clockid", attr->use_clockid },
		{ "kernel-samples", !attr->exclude_kernel },
		{ "sample-rate", attr->freq && attr->sample_freq > 500 },
		{ "precise-ip", attr->precise_ip > 1 },
		{ "hardware-pmu", hardware },
		{ "branch-stack", attr->sample_type & PERF_SAMPLE_BRANCH_STACK },
		{ "cache-misses", hardware && attr->config == PERF_COUNT_HW_CACHE_MISSES },
		{ "everything", true },
		{ "once", attr->inherit && !calls++ },
	};

	for (size_t i = 0; feature && i < sizeof(features) / sizeof(*features); i++)
		if (!strcmp(features[i].name, feature))
			return features[i].used;
	return false;
}

int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
	if (strcmp(getenv("LACK") ?: "", "watches") != 0)
		return (int)syscall(SYS_inotify_add_watch, fd, path, mask);
	errno = ENOSPC;
	return -1;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	const char *code = getenv("LACK_ERRNO");
	struct perf_event_attr attr;
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_perf_event_open) {
		attr = *(struct perf_event_attr *)args[0];
		if (uses(&attr, getenv("LACK"))) {
			errno = code ? atoi(code) : EINVAL;
			return -1;
		}
		if (attr.type == PERF_TYPE_HARDWARE) {
			attr.type = PERF_TYPE_SOFTWARE;
			attr.config = attr.config == PERF_COUNT_HW_CPU_CYCLES ?
					      PERF_COUNT_SW_PAGE_FAULTS :
					      PERF_COUNT_SW_PAGE_FAULTS_MIN;
			attr.size = sizeof(attr);
			args[0] = (long)&attr;
		}
	}
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
