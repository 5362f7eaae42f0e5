// SPDX-License-Identifier: GPL-2.0-only
/* A capture's life, and its regular look at the host and at the events' counts. */
#include <sys/resource.h>
#include <utlist.h>

#include "base/clock.h"
#include "perfdata/turns.h"
#include "record/capture/internal.h"
#include "system/host/cgroup.h"

#define HOST_CHECK_INTERVAL SEC
/* Each takes a move to a CPU that may be busy, and all the other rings fill meanwhile. */
#define REVEALS_AT_ONCE 16

/* New threads can need descriptors at any time, so take all that we may have. */
static void raise_soft_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

static int attach_target(struct capture *capture, struct error *err)
{
	if (capture->config.plan->unit_by_tasks)
		return family__attach_unit(capture, err);
	if (capture->config.options->target == TARGET_COMMAND)
		return target__attach_task(capture, capture->config.command, err);
	return capture->stream->per_task ? family__attach(capture, err) :
					   target__attach(capture, err);
}

int capture__open(struct capture **opened, const struct capture_config *config, struct error *err)
{
	CLEANUP(capture__close) struct capture *capture = calloc(1, sizeof(*capture));
	struct stream *stream = config->stream;
	struct cpus online;
	int ret;

	if (!capture)
		return error__oom(err);
	capture->config = *config;
	capture->stream = stream;
	capture->cgroup.fd = capture->cgroup.watch = -1;
	capture->program = -1;
	capture->awaiting_exec = config->options->target == TARGET_COMMAND;
	capture->closed_reads = calloc(2 * stream->nr_events, sizeof(*capture->closed_reads));
	capture->group_watches = calloc(stream->nr_events, sizeof(*capture->group_watches));
	if (!capture->closed_reads || !capture->group_watches)
		return error__oom(err);
	stream->per_task |= config->plan->unit_by_tasks;

	raise_soft_limit(RLIMIT_NOFILE);
	raise_soft_limit(RLIMIT_MEMLOCK);
	ret = cpus__online("", &online);
	if (ret)
		return error__errno(err, -ret, "cannot read /sys/devices/system/cpu/online");
	ret = rings__open_first(capture, &online, err);
	if (!ret)
		ret = attach_target(capture, err);
	if (ret)
		return ret;
	if (scan__refresh(capture, false) || lineage__start(capture))
		return error__oom(err);

	/* The command's exec switches its events on. */
	capture->sampling = TAKE(capture->awaiting_exec, false);
	capture->next_host_check = clock__now(CLOCK_MONOTONIC) + HOST_CHECK_INTERVAL;
	*opened = TAKE_PTR(capture);
	return 0;
}

void capture__close(struct capture *capture)
{
	if (!capture)
		return;
	while (capture->attachments)
		attachment__close(capture, capture->attachments);
	rings__close(capture);
	lineage__release(&capture->lineage);
	close_fd(&capture->cgroup.fd);
	members__release(&capture->cgroup);
	pid_list__release(&capture->unit_processes);
	modules__release(&capture->modules);
	free(capture->group_watches);
	free(capture->closed_reads);
	free(capture);
}

void capture__set_sampling(struct capture *capture, bool on)
{
	struct attachment *attachment;

	if (TAKE(capture->sampling, on) == on)
		return;
	capture->counters_due = !on;
	DL_FOREACH(capture->attachments, attachment)
		attachment__set_sampling(capture, attachment);
}

bool capture__is_sampling(const struct capture *capture)
{
	return capture->sampling;
}

int capture__list_threads(const struct capture *capture, struct pid_list *threads)
{
	int ret = 0;

	if (capture->cgroup.fd >= 0)
		return cgroup__threads(capture->cgroup.directory, threads) == -ENOMEM ? -ENOMEM : 0;
	for (const struct attachment *each = capture->by_tid; each && !ret; each = each->hh.next)
		ret = pid_list__add(threads, each->tid);
	if (capture->stream->per_task)
		return ret;
	for (const struct thread *each = capture->stream->tasks.threads; each && !ret;
	     each = each->hh.next)
		ret = pid_list__add(threads, each->tid);
	return ret;
}

void capture__add_pollfds(const struct capture *capture, bool sideband, struct buf *pollfds)
{
	for (const struct ring *ring = capture->rings; ring; ring = ring->hh.next)
		if (ring->lane.event ? !ring->timed && !(ring->may_rest && capture->merge.rest) :
				       sideband)
			buf__add(pollfds, &(struct pollfd){ ring->fd, POLLIN, 0 },
				 sizeof(struct pollfd));
}

int capture__wakeup_fd(const struct capture *capture)
{
	return capture->cgroup.watch;
}

const char *capture__target_notice(const struct capture *capture)
{
	return capture->target_notice;
}

bool capture__target_gone(const struct capture *capture)
{
	return capture->stream->per_task && !capture->attachments &&
	       !capture->config.plan->unit_by_tasks;
}

/* An event hangs up once its thread, and every thread that inherited it, has exited. */
static int mark_ended(struct capture *capture)
{
	autobuf struct buf pollfds = { 0 };
	struct attachment *attachment;
	struct pollfd *next;

	DL_FOREACH(capture->attachments, attachment)
		buf__add(&pollfds, &(struct pollfd){ .fd = attachment->events[0].fd },
			 sizeof(*next));
	if (pollfds.failed)
		return -ENOMEM;
	next = (struct pollfd *)pollfds.data;
	if (poll(next, pollfds.size / sizeof(*next), 0) > 0)
		DL_FOREACH(capture->attachments, attachment)
			attachment->ended = next++->revents & POLLHUP;
	return 0;
}

void capture__read_losses(struct capture *capture)
{
	const struct readout *sums = capture__read_events(capture);

	for (size_t i = 0; i < capture->stream->nr_events; i++) {
		struct event_stats *stats = &capture->stream->events[i].stats;

		/* Only a LOST record tells how many of a paced event's drops were surplus. */
		if (!capture->stream->events[i].planned->frequency || !capture->sampling)
			stats->lost_by_read =
				MAX(stats->lost_by_read,
				    sums[i].lost - MIN(sums[i].lost, stats->surplus_lost));
	}
}

/* Only samples that read their group carry the times, and a group with no turn has none. */
void capture__read_times(struct capture *capture)
{
	struct stream *stream = capture->stream;
	const struct readout *sums = NULL;

	for (size_t i = 0; i < stream->nr_events; i++) {
		struct stream_event *leader = stream->events[i].leader;

		if (!attr__needs_counter(&stream->events[i].planned->attr))
			continue;
		sums = sums ?: capture__read_events(capture);
		for (size_t m = 0; m < leader->group_size; m++) {
			leader[m].partial =
				stream->per_task && !capture__samples_everywhere(capture, leader);
			leader[m].stats.enabled_by_read = sums[leader - stream->events].enabled;
			leader[m].stats.running_by_read = sums[leader - stream->events].running;
		}
	}
}

bool capture__may_hide_loss(const struct capture *capture)
{
	for (const struct ring *ring = capture->rings; ring; ring = ring->hh.next)
		if (ring->may_hide_loss)
			return true;
	return false;
}

void capture__reveal_losses(struct capture *capture)
{
	size_t left = capture->sampling ? REVEALS_AT_ONCE : SIZE_MAX;

	for (struct ring *ring = capture->rings; ring && left; ring = ring->hh.next) {
		if (!ring->may_hide_loss || ring->record || ring->pass_bytes)
			continue;
		ring->may_hide_loss = false;
		ring__reveal_loss(ring);
		left--;
	}
}

static int retire_ended(struct capture *capture)
{
	struct attachment *attachment, *next;
	int ret = 0;

	DL_FOREACH_SAFE(capture->attachments, attachment, next)
		if (!ret && attachment->ended)
			ret = attachment__retire(capture, attachment);
	return ret;
}

static int follow_host(struct capture *capture, bool caught_up, struct error *err)
{
	uint64_t lost = event_stats__lost(&capture->stream->sideband);
	bool due = TAKE(capture->host_check_due, false), records_lost;
	int ret = 0;

	if (capture->config.plan->unit_by_tasks)
		ret = caught_up ? family__attach_listed(capture, err) : 0;
	else if (capture->cgroup.fd >= 0)
		ret = target__follow_cgroup(capture, due, err);
	if (!ret && caught_up && members__list(capture))
		return error__oom(err);
	if (!ret && (due || capture->counters_due) &&
	    shortfall__check_counters(capture, TAKE(capture->counters_due, false)))
		return error__oom(err);
	if (ret || !due)
		return ret;

	capture->next_host_check = clock__now(CLOCK_MONOTONIC) + HOST_CHECK_INTERVAL;
	records_lost = TAKE(capture->sideband_lost_seen, lost) != lost;
	if (records_lost)
		lineage__sweep(&capture->lineage);
	if (scan__refresh(capture, records_lost) ||
	    (records_lost && capture->config.plan->follow_forks &&
	     target__find_missed_forks(capture)))
		return error__oom(err);
	return watch__host(capture, err);
}

int capture__begin_refresh(struct capture *capture, struct error *err)
{
	if (capture->target_notice[0] && !TAKE(capture->target_notice_given, true))
		capture__notice(capture, "%s", capture->target_notice);
	if ((capture->stream->per_task && mark_ended(capture)) ||
	    pacing__review(capture, capture->counters_due))
		return error__oom(err);
	capture->host_check_due = clock__now(CLOCK_MONOTONIC) >= capture->next_host_check;
	return capture->config.plan->unit_by_tasks ?
		       family__list_unit(capture, capture->host_check_due, err) :
		       0;
}

int capture__end_refresh(struct capture *capture, bool caught_up, struct error *err)
{
	/* A thread's totals come after its samples. */
	if (shortfall__check_throttles(capture) || (caught_up && retire_ended(capture)))
		return error__oom(err);
	return follow_host(capture, caught_up, err);
}
