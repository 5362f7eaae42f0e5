// SPDX-License-Identifier: GPL-2.0-only
/* Follows the changes in the host that the kernel does not report: CPUs and the rate ceiling. */
#include <inttypes.h>
#include <utlist.h>

#include "base/io.h"
#include "perfdata/off_cpu.h"
#include "record/capture/internal.h"

#define READING_TIME (10 * MSEC)

/* Going offline switches a CPU's events off for good, with no error. Their clock stops. */
static bool has_died(struct attachment *attachment)
{
	uint64_t reading[2];

	if (read(attachment->events[0].fd, reading, sizeof(reading)) != sizeof(reading))
		return true;
	return TAKE(attachment->time_enabled, reading[1]) == reading[1];
}

/* Each read waits for its CPU to answer, so on a wide host they may take several checks. */
static void retire_dead(struct capture *capture)
{
	uint64_t end = clock__now(CLOCK_MONOTONIC) + READING_TIME;
	size_t from = TAKE(capture->checked_cpus, 0), alive = 0;
	struct attachment *attachment, *next;

	DL_FOREACH_SAFE(capture->attachments, attachment, next) {
		if (alive > from && clock__now(CLOCK_MONOTONIC) > end) {
			capture->checked_cpus = alive;
			return;
		}
		if (alive >= from && has_died(attachment))
			attachment__retire(capture, attachment);
		else
			alive++;
	}
}

static int follow_cpus(struct capture *capture, struct error *err)
{
	struct cpus online, covered = { 0 };
	const struct attachment *attachment;

	if (cpus__online("", &online))
		return 0;
	host_pages__follow(capture, &online);
	if (capture->stream->per_task) {
		covered = capture->cpus;
	} else {
		retire_dead(capture);
		DL_FOREACH(capture->attachments, attachment)
			cpus__add(&covered, attachment->events[0].cpu);
	}

	cpus__for_each(cpu, &online) {
		int ret;

		if (cpus__has(&covered, cpu))
			continue;
		ret = rings__add_cpu(capture, cpu, err);
		if (!ret)
			ret = target__attach_cpu(capture, cpu, err);
		/* It went away again, or the cgroup did; either way there is a next time. */
		if (ret == -ENODEV || ret == -ENOENT)
			continue;
		if (ret)
			return error__prefix(err, "CPU %d came online", cpu);
		tasks__mark_stale(&capture->stream->tasks);
		capture__notice(capture, "CPU %d came online, and is recorded from now on", cpu);
	}
	return 0;
}

/*
 * A clock event turns its frequency into a period when it is opened. It would take the ioctl's
 * value for nanoseconds, and go on giving its samples the old period.
 */
static void set_frequency(struct capture *capture, struct stream_event *event, uint64_t frequency)
{
	event->stored.sample_freq = frequency;
	if (event->planned->frequency) {
		event->planned->frequency = frequency;
		return;
	}
	event->planned->attr.sample_freq = frequency;
	if (!attr__is_cpu_time(&event->planned->attr))
		capture__give_period(capture, event, -1, frequency);
}

/* The kernel lowers the ceiling by itself when sampling takes too long, and refuses more. */
static int follow_rate_ceiling(struct capture *capture, struct error *err)
{
	struct stream *stream = capture->stream;
	uint64_t ceiling, asked = 0;
	bool clocks = false;
	char text[32];

	if (io__read_line(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate"))
		return 0;
	ceiling = strtoull(text, NULL, 10);
	for (size_t i = 0; ceiling && i < stream->nr_events; i++) {
		const struct perf_event_attr *attr = &stream->events[i].stored;

		if (attr->freq && attr->sample_freq > ceiling) {
			asked = MAX(asked, attr->sample_freq);
			clocks |= attr__is_cpu_time(attr);
			set_frequency(capture, &stream->events[i], ceiling);
		}
	}
	if (!asked)
		return 0;
	/* To open a thread's events anew would take them from all that have inherited them. */
	if (clocks && stream->per_task)
		return capture__fall_back(capture, err, "sample-rate-lowered",
					  "kernel.perf_event_max_sample_rate fell to %" PRIu64
					  " Hz, so the kernel throttles the clock, and its samples "
					  "add up to less than the time used",
					  ceiling);
	if (clocks && target__reopen_cpus(capture, err))
		return -err->code;
	return capture__fall_back(capture, err, "sample-rate-lowered",
				  "kernel.perf_event_max_sample_rate fell, so sampling goes on at "
				  "%" PRIu64 " Hz, not %" PRIu64,
				  ceiling, asked);
}

int watch__host(struct capture *capture, struct error *err)
{
	int ret = follow_rate_ceiling(capture, err);

	return ret ? ret : follow_cpus(capture, err);
}
