// SPDX-License-Identifier: GPL-2.0-only
/* Opens, switches and closes the events of one thread or one CPU. */
#include <sys/ioctl.h>
#include <utlist.h>

#include "perfdata/off_cpu.h"
#include "record/capture/internal.h"
#include "record/plan/off_cpu.h"

/* A thread that forks without pause can spoil an attempt at its group, but not every one. */
#define GROUP_ATTEMPTS 50

static void close_event(const struct opened_event *opened)
{
	if (opened->id)
		stream_event__forget_id(opened->event, opened->id);
	close(opened->fd);
}

static void close_from(struct attachment *attachment, size_t first)
{
	while (attachment->nr_events > first)
		close_event(&attachment->events[--attachment->nr_events]);
}

static bool wants_program(const struct stream_event *event)
{
	return event && event->planned->attr.sample_period && !event->planned->off_cpu &&
	       !event->planned->memory && attr__needs_unwinding(&event->planned->attr);
}

/*
 * A tracepoint or a probe takes only programs of its own kind. A clock that skips ticks gets none,
 * as the samples that a program costs it could not be told from those.
 */
static void give_program(const struct capture *capture, struct stream_event *event, int fd)
{
	const struct perf_event_attr *attr = wants_program(event) ? &event->planned->attr : NULL;

	if (attr && capture->program >= 0)
		event->refuses_program =
			(attr__is_cpu_time(attr) && (attr->exclude_user || attr->exclude_idle)) ||
			ioctl(fd, PERF_EVENT_IOC_SET_BPF, capture->program);
}

void capture__give_program(const struct capture *capture)
{
	for (const struct attachment *each = capture->attachments; each; each = each->next)
		for (size_t i = 0; i < each->nr_events; i++)
			give_program(capture, each->events[i].event, each->events[i].fd);
}

static int open_attr(struct capture *capture, struct attachment *attachment,
		     struct stream_event *event, struct perf_event_attr attr, int cpu, int group_fd,
		     struct error *err)
{
	const char *name = event ? event->planned->name : "dummy";
	bool in_cgroup =
		event ? capture->cgroup.fd >= 0 : attr.task && capture->cgroup.has_whole_processes;
	struct opened_event *opened;
	autoclose int fd = -1;
	uint64_t id = 0;

	if (event && event->planned->frequency)
		attr.sample_period = rings__find(capture, event, cpu)->lane.period;
	attr.enable_on_exec &= capture->awaiting_exec;
	if (!event) {
		attr.disabled = attr.enable_on_exec;
		attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	}
	fd = event__open(&attr, in_cgroup ? capture->cgroup.fd : attachment->tid, cpu, group_fd,
			 in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	if (fd == -ENOENT && in_cgroup) {
		error__set(err, ENOENT, "cannot open '%s' in the cgroup %s", name,
			   capture->cgroup.directory);
		return error__cure(err, "It may just have been removed. On a bare cgroup2 mount, "
					"first write +pids to the root's cgroup.subtree_control.");
	}
	if (fd < 0)
		return event__explain(err, -fd, name, &attr, attachment->tid, cpu);

	if (event && event->planned->filter &&
	    ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->planned->filter)) {
		error__errno(err, errno, "cannot set the filter '%s' on '%s'",
			     event->planned->filter, name);
		/* EINVAL would be taken for a race with a fork, and tried again. */
		err->code = EBADMSG;
		return error__cure(err, "The event's format file in tracefs lists its fields.");
	}
	if (event && attr.sample_period && !ioctl(fd, PERF_EVENT_IOC_ID, &id))
		buf__add(&event->opened_ids, &id, sizeof(id));
	give_program(capture, event, fd);
	opened = ARRAY_APPEND(attachment->events, attachment->nr_events);
	if (!opened)
		return error__oom(err);
	*opened = (struct opened_event){ .fd = TAKE_FD(fd), .cpu = cpu, .event = event, .id = id };
	return 0;
}

static int open_event(struct capture *capture, struct attachment *attachment,
		      struct stream_event *event, int cpu, int group_fd, struct error *err)
{
	const struct perf_event_attr *attr = &event->planned->attr;
	int ret;

	if (!event->planned->off_cpu)
		return open_attr(capture, attachment, event, *attr, cpu, group_fd, err);
	ret = open_attr(capture, attachment, event, off_cpu__switch_records(attr), cpu, -1, err);
	if (ret || attr->exclude_kernel)
		return ret;
	ret = open_attr(capture, attachment, event, off_cpu__switch_samples(attr), cpu, -1, err);
	if (!ret)
		attachment->events[attachment->nr_events - 1].samples_switches = true;
	return ret;
}

/*
 * An event that does not sample writes only its exit totals, and from Linux 6.16, if it is the
 * first, its group's throttles. They go with the group's samples.
 */
static const struct ring *output_of(const struct capture *capture,
				    const struct opened_event *opened)
{
	const struct stream_event *event = opened->event;
	const struct ring *ring = rings__find(capture, event, opened->cpu);
	bool writes = event && (event->planned->attr.inherit_stat || event == event->leader);

	for (size_t i = 0; !ring && writes && i < event->group_size; i++)
		ring = rings__find(capture, &event->leader[i], opened->cpu);
	return ring;
}

static int redirect_from(const struct capture *capture, const struct attachment *attachment,
			 size_t first, struct error *err)
{
	for (size_t i = first; i < attachment->nr_events; i++) {
		const struct opened_event *opened = &attachment->events[i];
		const struct ring *ring = output_of(capture, opened);

		if (ring && ioctl(opened->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return error__errno(err, errno,
					    "cannot connect an event to its ring on CPU %d",
					    opened->cpu);
	}
	return 0;
}

static int try_group(struct capture *capture, struct attachment *attachment,
		     struct stream_event *leader, int cpu, struct error *err)
{
	size_t first = attachment->nr_events;
	uint64_t reading[READING_WORDS];
	int ret = open_event(capture, attachment, leader, cpu, -1, err);

	for (size_t i = 1; !ret && i < leader->group_size; i++)
		ret = open_event(capture, attachment, leader + i, cpu, attachment->events[first].fd,
				 err);
	if (!ret && leader->planned->attr.inherit && leader->group_size > 1 &&
	    read(attachment->events[first].fd, reading, sizeof(reading)) < 0 && errno == ECHILD) {
		error__set(err, ECHILD, "thread %d forks too fast to attach to", attachment->tid);
		ret = error__cure(err, "Try again, or record its cgroup instead.");
	}
	if (!ret)
		ret = redirect_from(capture, attachment, first, err);
	if (ret)
		close_from(attachment, first);
	return ret;
}

/*
 * A fork between the opening of a leader and of a member leaves the child half a group (ECHILD),
 * or hands it the leader's context (EINVAL). Closing the leader undoes both. An exit in between
 * takes the leader away (ENODEV), and the next attempt finds the thread gone.
 */
static int open_group(struct capture *capture, struct attachment *attachment,
		      struct stream_event *leader, int cpu, struct error *err)
{
	int attempts = leader->planned->attr.inherit ? GROUP_ATTEMPTS : 2, ret;

	do
		ret = try_group(capture, attachment, leader, cpu, err);
	while ((ret == -ECHILD || ret == -EINVAL || ret == -ENODEV) && --attempts);
	return ret;
}

bool group__is_renewable(const struct stream_event *leader)
{
	for (size_t i = 0; i < leader->group_size; i++)
		if (leader[i].planned->attr.inherit &&
		    (leader[i].planned->frequency || wants_program(&leader[i])))
			return true;
	return false;
}

static bool is_in_scope(const struct stream_event *leader, enum attach_scope scope)
{
	if (scope == ATTACH_RENEWABLE)
		return group__is_renewable(leader);
	return scope == ATTACH_ALL || !leader->planned->attr.inherit;
}

/*
 * A cgroup's has only its own tasks' records, unless a thread outside could map code for them. But
 * a new cgroup's record comes from whoever makes it, so a first event takes those for the whole
 * CPU. Its clock also shows that the CPU is online.
 */
static int open_sideband(struct capture *capture, struct attachment *attachment, int cpu,
			 struct error *err)
{
	struct perf_event_attr of_tasks = capture->config.plan->sideband, of_cpu = of_tasks;
	size_t first = attachment->nr_events;
	int ret = 0;

	if (capture->cgroup.has_whole_processes) {
		/* comm_exec alone brings no record, but cgroup alone would bring none either. */
		of_cpu.comm = of_cpu.task = of_tasks.cgroup = 0;
		of_cpu.mmap = of_cpu.mmap2 = of_cpu.mmap_data = of_cpu.build_id = 0;
		ret = open_attr(capture, attachment, NULL, of_cpu, cpu, -1, err);
	}
	ret = ret ?: open_attr(capture, attachment, NULL, of_tasks, cpu, -1, err);
	return ret ?: redirect_from(capture, attachment, first, err);
}

/* The kernel pairs the counts of inherit_stat by order, so whole groups go CPU by CPU. */
static int open_on_cpu(struct capture *capture, struct attachment *attachment, int cpu,
		       enum attach_scope scope, struct error *err)
{
	struct stream *stream = capture->stream;
	int ret = scope == ATTACH_ALL ? open_sideband(capture, attachment, cpu, err) : 0;

	for (size_t i = 0; !ret && i < stream->nr_events; i += stream->events[i].group_size) {
		struct stream_event *leader = &stream->events[i];

		if (capture__samples_on(capture, leader, cpu) && is_in_scope(leader, scope) &&
		    leader->planned->memory != MEMORY_HELD)
			ret = open_group(capture, attachment, leader, cpu, err);
	}
	return ret;
}

int attach__open(struct capture *capture, pid_t pid, pid_t tid, const struct cpus *cpus,
		 enum attach_scope scope, struct error *err)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment)), *earlier;
	int ret = 0;

	if (!attachment)
		return error__oom(err);
	attachment->pid = pid;
	attachment->tid = tid;
	DL_APPEND(capture->attachments, attachment);
	cpus__for_each(cpu, cpus)
		if (!ret)
			ret = open_on_cpu(capture, attachment, cpu, scope, err);
	if (ret || !attachment->nr_events) {
		attachment__close(capture, attachment);
		return ret;
	}

	if (scope == ATTACH_RENEWABLE)
		return 0;
	if (tid > 0)
		HASH_REPLACE_INT(capture->by_tid, tid, attachment, earlier);
	if (capture->sampling)
		attachment__set_sampling(capture, attachment);
	return 0;
}

static bool is_leader(const struct opened_event *opened)
{
	return opened->event && opened->event == opened->event->leader;
}

static void switch_event(const struct capture *capture, const struct opened_event *opened)
{
	bool on = capture->sampling &&
		  !(opened->samples_switches && capture->switch_samples_suspended);

	ioctl(opened->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void attachment__set_sampling(const struct capture *capture, const struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->nr_events; i++)
		if (is_leader(&attachment->events[i]))
			switch_event(capture, &attachment->events[i]);
}

void capture__suspend_switch_samples(struct capture *capture, bool suspend)
{
	const struct attachment *attachment;

	capture->switch_samples_suspended = suspend;
	DL_FOREACH(capture->attachments, attachment)
		for (size_t i = 0; i < attachment->nr_events; i++)
			if (attachment->events[i].samples_switches)
				switch_event(capture, &attachment->events[i]);
}

void capture__give_period(const struct capture *capture, const struct stream_event *event, int cpu,
			  uint64_t period)
{
	for (const struct attachment *each = capture->attachments; each; each = each->next)
		for (size_t i = 0; i < each->nr_events; i++)
			if (each->events[i].event == event &&
			    (cpu < 0 || each->events[i].cpu == cpu))
				ioctl(each->events[i].fd, PERF_EVENT_IOC_PERIOD, &period);
}

static bool read_group(const struct opened_event *opened, uint64_t words[READING_WORDS],
		       struct reading *reading)
{
	ssize_t size = is_leader(opened) ? read(opened->fd, words, READING_WORDS * 8) : 0;

	return size > 0 &&
	       reading__parse(reading, opened->event->planned->attr.read_format, words,
			      words + size / 8) &&
	       reading->nr == opened->event->group_size;
}

static void note_reading(const struct capture *capture, struct opened_event *opened,
			 struct pace_reading now)
{
	const struct ring *ring = rings__find(capture, opened->event, opened->cpu);
	struct pace_reading before = opened->read;

	opened->read.count = MAX(before.count, now.count);
	opened->read.running = MAX(before.running, now.running);
	if (!ring || !ring->pacing)
		return;
	ring->pacing->since_review.count += opened->read.count - before.count;
	ring->pacing->since_review.running += opened->read.running - before.running;
}

static bool is_renewable(const struct opened_event *opened)
{
	return opened->event && group__is_renewable(opened->event->leader);
}

static void attachment__add_reads(const struct capture *capture,
				  const struct attachment *attachment, bool renewable_only,
				  struct readout *sums)
{
	for (size_t i = 0; i < attachment->nr_events; i++) {
		const struct stream_event *leader = attachment->events[i].event;
		uint64_t words[READING_WORDS];
		struct reading reading;
		struct readout *sum;

		if (!is_leader(&attachment->events[i]) ||
		    (renewable_only && !group__is_renewable(leader)))
			continue;
		sum = &sums[leader - capture->stream->events];
		if (!read_group(&attachment->events[i], words, &reading)) {
			sum->evicted |= leader->planned->attr.pinned &&
					!read(attachment->events[i].fd, words, sizeof(words));
			continue;
		}
		for (size_t m = 0; m < reading.nr; m++) {
			const uint64_t *values = reading.values + m * reading.stride;

			note_reading(capture, &attachment->events[i + m],
				     (struct pace_reading){ values[0], reading.running });
			sum[m].count += values[0];
			if (reading.stride == 3 && leader[m].planned->attr.sample_period)
				sum[m].lost += values[2];
		}
		sum->running += reading.running;
		sum->longest = MAX(sum->longest, reading.enabled);
	}
	/* A task's counter on one CPU is enabled while it runs on any, so those do not add up. */
	for (size_t i = 0; i < capture->stream->nr_events; i++)
		sums[i].enabled += TAKE(sums[i].longest, 0);
}

const struct readout *capture__read_events(struct capture *capture)
{
	size_t count = capture->stream->nr_events;
	struct readout *sums = capture->closed_reads + count;
	struct attachment *attachment;

	memcpy(sums, capture->closed_reads, count * sizeof(*sums));
	DL_FOREACH(capture->attachments, attachment)
		attachment__add_reads(capture, attachment, false, sums);
	return sums;
}

static int write_totals(struct capture *capture, const struct attachment *attachment)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < attachment->nr_events; i++) {
		uint64_t words[READING_WORDS];
		struct reading reading;

		if (read_group(&attachment->events[i], words, &reading) &&
		    !attachment->events[i].event->planned->off_cpu &&
		    !attachment->events[i].event->planned->memory)
			ret = stream__thread_totals(capture->stream, attachment->events[i].event,
						    attachment->pid, attachment->tid, &reading);
	}
	return ret;
}

int attachment__retire(struct capture *capture, struct attachment *attachment)
{
	bool wants_totals = capture->config.options->stat && attachment->tid > 0;
	int ret = wants_totals ? write_totals(capture, attachment) : 0;

	attachment__add_reads(capture, attachment, false, capture->closed_reads);
	attachment__close(capture, attachment);
	return ret;
}

void attachment__stop_renewable(const struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->nr_events; i++)
		if (is_leader(&attachment->events[i]) && is_renewable(&attachment->events[i]))
			ioctl(attachment->events[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

void attachment__retire_renewable(struct capture *capture, struct attachment *attachment)
{
	size_t kept = 0;

	attachment__add_reads(capture, attachment, true, capture->closed_reads);
	/* A leader goes last, or its members would go on as groups of their own. */
	for (size_t i = attachment->nr_events; i-- > 0;)
		if (is_renewable(&attachment->events[i]))
			close_event(&attachment->events[i]);
	for (size_t i = 0; i < attachment->nr_events; i++)
		if (!is_renewable(&attachment->events[i]))
			attachment->events[kept++] = attachment->events[i];
	attachment->nr_events = kept;
	if (!kept)
		attachment__close(capture, attachment);
}

struct attachment *attach__find(const struct capture *capture, pid_t tid)
{
	struct attachment *attachment;

	HASH_FIND_INT(capture->by_tid, &tid, attachment);
	return attachment;
}

void attachment__close(struct capture *capture, struct attachment *attachment)
{
	if (attach__find(capture, attachment->tid) == attachment)
		HASH_DEL(capture->by_tid, attachment);
	DL_DELETE(capture->attachments, attachment);
	close_from(attachment, 0);
	free(attachment->events);
	free(attachment);
}
