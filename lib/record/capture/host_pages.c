// SPDX-License-Identifier: GPL-2.0-only
/*
 * --memory: any task on any CPU may free a page of the target's. So the tracepoints behind
 * memory-held are opened on whole CPUs, whatever the target, and stay on through a pause.
 */
#include <sys/ioctl.h>

#include "record/capture/internal.h"

static int open_one(const struct capture *capture, struct ring *ring, size_t which, pid_t task,
		    struct error *err)
{
	const struct plan_event *planned = ring->lane.event->planned;
	struct perf_event_attr attr = planned->attr;
	int fd;

	attr.config = capture->config.plan->memory.tracepoints[which].id;
	if (!attr.config)
		return 0;
	attr.inherit = attr.enable_on_exec = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	fd = event__open(&attr, task, (int)ring->lane.cpu, -1, 0);
	if (fd == -EACCES || fd == -EPERM) {
		error__set(err, -fd, "--memory needs CAP_PERFMON, to see the frees of every task");
		return error__cure(err, "Run it through the service, or with sudo.");
	}
	if (fd < 0)
		return event__explain(err, fd, planned->name, &attr, task, (int)ring->lane.cpu);
	ring->host_fds[ring->nr_host_fds++] = fd;
	if ((which < PROCESS_KILLED && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, planned->filter)) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return error__errno(err, errno, "cannot start '%s' on CPU %u", planned->name,
				    ring->lane.cpu);
	return 0;
}

void host_pages__close(struct ring *ring)
{
	while (ring->nr_host_fds)
		close(ring->host_fds[--ring->nr_host_fds]);
}

int host_pages__open(const struct capture *capture, struct ring *ring, struct error *err)
{
	pid_t khugepaged = capture->config.plan->memory.khugepaged;
	struct error ignored;
	int ret = 0;

	for (size_t which = PAGE_FREED; !ret && which < NR_MEMORY_TRACEPOINTS; which++)
		ret = open_one(capture, ring, which, -1, err);
	/* Without the huge pages that it takes, those that it frees count as migrated. */
	if (ret)
		host_pages__close(ring);
	else if (khugepaged)
		open_one(capture, ring, PAGE_ALLOCATED, khugepaged, &ignored);
	return ret;
}

/* Going offline stops an event's clock for good. What the CPU has freed since it came back is lost.
 */
void host_pages__follow(const struct capture *capture, const struct cpus *online)
{
	struct error ignored;
	uint64_t reading[2];

	for (struct ring *ring = capture->rings; ring; ring = ring->hh.next) {
		struct stream_event *event = ring->lane.event;

		if (!event || event->planned->memory != MEMORY_HELD ||
		    !cpus__has(online, (int)ring->lane.cpu))
			continue;
		if (ring->nr_host_fds &&
		    read(*ring->host_fds, reading, sizeof(reading)) == sizeof(reading) &&
		    TAKE(ring->time_enabled, reading[1]) != reading[1])
			continue;
		host_pages__close(ring);
		host_pages__open(capture, ring, &ignored);
		event->stats.dropped++;
	}
}
