// SPDX-License-Identifier: GPL-2.0-only
/*
 * Has `perf stat` read the counts that the file $COUNTS gives, in lines of
 * "TYPE CONFIG CONFIG1 EXCLUDE_USER COUNT". Any other event counts nothing.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FDS 65536

static struct {
	__u64 id, count, read_format;
} events[MAX_FDS];

static __u64 count_of(const struct perf_event_attr *attr)
{
	FILE *counts = fopen(getenv("COUNTS") ?: "", "re");
	char wanted[128], line[128];
	__u64 count = 0;
	int length = snprintf(wanted, sizeof(wanted), "%u %llu %llu %d ", attr->type, attr->config,
			      attr->config1, (int)attr->exclude_user);

	while (counts && fgets(line, sizeof(line), counts))
		if (!strncmp(line, wanted, length))
			count = strtoull(line + length, NULL, 10);
	if (counts)
		fclose(counts);
	return count;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), words[6], fd;
	struct perf_event_attr *asked, attr;
	va_list args;

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(args, long);
	va_end(args);
	if (number != SYS_perf_event_open)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	memcpy(&asked, words, sizeof(words[0]));
	attr = *asked;
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	fd = real(number, &attr, words[1], words[2], words[3], words[4]);
	if (fd >= 0 && fd < MAX_FDS && !ioctl((int)fd, PERF_EVENT_IOC_ID, &events[fd].id)) {
		events[fd].count = count_of(asked);
		events[fd].read_format = attr.read_format;
	}
	return fd;
}

/* perf stat asks for both times, and in a group for the ids. */
ssize_t read(int fd, void *data, size_t size)
{
	ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read"), got = real(fd, data, size);
	__u64 *words = data, id;

	if (got <= 0 || fd >= MAX_FDS || !events[fd].id || ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return got;
	if (!(events[fd].read_format & PERF_FORMAT_GROUP))
		words[0] = events[fd].count;
	for (__u64 i = 0; events[fd].read_format & PERF_FORMAT_GROUP && i < words[0]; i++)
		for (int other = 0; other < MAX_FDS; other++)
			if (events[other].id == words[4 + 2 * i])
				words[3 + 2 * i] = events[other].count;
	return got;
}
