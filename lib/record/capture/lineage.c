// SPDX-License-Identifier: GPL-2.0-only
/*
 * A thread keeps the period that it has inherited: PERF_EVENT_IOC_PERIOD reaches only the event
 * that we opened, and copies that are yet to be made. The same holds for a BPF program. So this
 * follows who has inherited from whom. Once their periods are far off, or they lack the program,
 * each of them gets events of its own, and the old ones are closed.
 */
#include <utlist.h>

#include "base/clock.h"
#include "base/hash.h"
#include "record/capture/internal.h"
#include "record/plan/planner.h"

/* Up to this many times too short a period is only thinned, and too long a one put up with. */
#define TOLERANCE 4
/* Opening this many takes about a second, in which no ring is drained. */
#define MOST_DESCRIPTORS 65536
/* Renewals take at most 1/N of the time. */
#define RENEWAL_TIME_DIVISOR 20
/* A fork copies the events first and is reported last, so it may span our opening of new ones. */
#define LONGEST_FORK SEC

struct holder {
	UT_hash_handle hh;
	pid_t tid, pid;
	pid_t root;	     /* the thread that its events were opened on */
	bool inherited;	     /* that is another */
	uint64_t opened_at;  /* when it was given events after the start; or 0 */
	bool may_be_forking; /* at that moment */
	bool unreached;	     /* it was gone by then, or had changed its tid */
	bool renewing;
};

static struct holder *find_holder(const struct lineage *lineage, pid_t tid)
{
	struct holder *holder;

	HASH_FIND_INT(lineage->holders, &tid, holder);
	return holder;
}

static struct holder *add_holder(struct lineage *lineage, pid_t pid, pid_t tid, pid_t root)
{
	struct holder *holder = calloc(1, sizeof(*holder));

	if (!holder)
		return NULL;
	*holder = (struct holder){ .tid = tid, .pid = pid, .root = root, .inherited = root != tid };
	lineage->nr_inherited += holder->inherited;
	HASH_ADD_INT(lineage->holders, tid, holder);
	return holder;
}

static void remove_holder(struct lineage *lineage, struct holder *holder)
{
	lineage->nr_inherited -= holder->inherited;
	HASH_DEL(lineage->holders, holder);
	free(holder);
}

void lineage__sweep(struct lineage *lineage)
{
	struct holder *holder, *next;

	HASH_ITER(hh, lineage->holders, holder, next)
		if (lineage->broken && !proc__exists("", holder->tid))
			remove_holder(lineage, holder);
}

void lineage__release(struct lineage *lineage)
{
	HASH_FREE_ALL(lineage->holders);
}

int lineage__start(struct capture *capture)
{
	struct lineage *lineage = &capture->lineage;
	const struct attachment *attachment;

	for (size_t i = 0; i < capture->stream->nr_events; i++)
		lineage->followed |= group__is_renewable(capture->stream->events[i].leader);
	if (capture->config.options->stat)
		lineage->broken = "--stat needs each thread's counters to last";
	DL_FOREACH(capture->attachments, attachment)
		if (lineage->followed && !find_holder(lineage, attachment->tid) &&
		    !add_holder(lineage, attachment->pid, attachment->tid, attachment->tid))
			return -ENOMEM;
	return 0;
}

/* Its attachment goes last in the list, and is not yet sampling. */
static int open_own(struct capture *capture, struct holder *holder, struct error *err)
{
	int ret = attach__open(capture, holder->pid, holder->tid, &capture->cpus, ATTACH_RENEWABLE,
			       err);
	struct task_status status;

	holder->opened_at = stream__now(capture->stream);
	holder->may_be_forking = proc__status("", holder->tid, &status) || !status.asleep;
	holder->unreached = ret == -ESRCH;
	return holder->unreached ? 0 : ret;
}

static void start_from(const struct capture *capture, const struct attachment *first)
{
	for (; first && capture->sampling; first = first->next)
		attachment__set_sampling(capture, first);
}

/* For one that a renewal has left behind. */
static int attach_late(struct capture *capture, struct holder *holder)
{
	const struct attachment *last = capture->attachments ? capture->attachments->prev : NULL;
	struct error err;

	if (open_own(capture, holder, &err))
		return target__note_unattached(capture, &err);
	start_from(capture, last ? last->next : capture->attachments);
	return 0;
}

static void note_inherited_periods(const struct capture *capture)
{
	for (const struct ring *ring = capture->rings; ring; ring = ring->hh.next) {
		struct pacing *pacing = ring->pacing;
		uint64_t period = ring->lane.period;

		if (!pacing || !ring->lane.event->planned->attr.inherit)
			continue;
		if (!capture->lineage.nr_inherited)
			pacing->least_inherited = pacing->most_inherited = period;
		pacing->least_inherited = MIN(pacing->least_inherited, period);
		pacing->most_inherited = MAX(pacing->most_inherited, period);
	}
}

/* One that may have missed its parent's new events gets its own. The stream keeps one set. */
static int follow_fork(struct capture *capture, const struct task_record *fork, uint64_t time)
{
	struct lineage *lineage = &capture->lineage;
	struct holder *parent = find_holder(lineage, fork->parent_tid), *child;
	const struct attachment *joined = attach__find(capture, fork->parent_tid);

	lineage->has_bare_copies |=
		capture->program < 0 ||
		time < lineage->bare_until + (lineage->broken ? 0 : LONGEST_FORK);
	if (find_holder(lineage, fork->tid))
		return 0;
	/* It may have joined the target since the start. */
	if (!parent && joined)
		parent = add_holder(lineage, joined->pid, joined->tid, joined->tid);
	if (!parent) {
		lineage->broken = "a fork went unreported";
		return 0;
	}
	if (time > parent->opened_at &&
	    !(TAKE(parent->may_be_forking, false) && time < parent->opened_at + LONGEST_FORK)) {
		note_inherited_periods(capture);
		return add_holder(lineage, fork->pid, fork->tid, parent->root) ? 0 : -ENOMEM;
	}
	child = add_holder(lineage, fork->pid, fork->tid, fork->tid);
	return child ? attach_late(capture, child) : -ENOMEM;
}

/* A thread that is not its process's leader takes the leader's tid at an exec. */
static int follow_exec(struct capture *capture, pid_t pid)
{
	struct lineage *lineage = &capture->lineage;
	struct holder *holder = find_holder(lineage, pid) ? NULL : lineage->holders;

	while (holder && holder->pid != pid)
		holder = holder->hh.next;
	if (!holder)
		return 0;
	HASH_DEL(lineage->holders, holder);
	holder->tid = pid;
	HASH_ADD_INT(lineage->holders, tid, holder);
	return holder->unreached ? attach_late(capture, holder) : 0;
}

int lineage__adopt(struct capture *capture, pid_t pid)
{
	return !capture->lineage.followed || add_holder(&capture->lineage, pid, pid, pid) ? 0 :
											    -ENOMEM;
}

int lineage__follow(struct capture *capture, const struct ring *sideband)
{
	const struct task_record *task = (const void *)sideband->record;
	struct lineage *lineage = &capture->lineage;
	struct holder *holder;

	if (task->header.type == PERF_RECORD_LOST)
		lineage->broken = "reports of forks were lost";
	if (task->header.size < sizeof(*task))
		return 0;
	if (task->header.type == PERF_RECORD_FORK)
		return follow_fork(capture, task, sideband->time);
	if (task->header.type == PERF_RECORD_EXIT && (holder = find_holder(lineage, task->tid)))
		remove_holder(lineage, holder);
	if (task->header.type == PERF_RECORD_COMM && task->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		return follow_exec(capture, task->pid);
	return 0;
}

static bool has_stale_copies(const struct capture *capture)
{
	for (const struct ring *ring = capture->rings; ring && capture->lineage.nr_inherited;
	     ring = ring->hh.next) {
		const struct pacing *pacing = ring->pacing;
		uint64_t period = ring->lane.period;

		if (pacing && pacing->least_inherited &&
		    (period > TOLERANCE * pacing->least_inherited ||
		     period * TOLERANCE < pacing->most_inherited))
			return true;
	}
	return false;
}

static bool is_listed(const struct pid_list *sorted, pid_t tid)
{
	return bsearch(&tid, sorted->pids, sorted->nr, sizeof(tid), pids__compare);
}

/* Closing an event takes it from all who have it from there. Gives how many those are. */
static size_t mark_renewing(struct lineage *lineage, struct pid_list *roots)
{
	size_t count = 0;

	qsort(roots->pids, roots->nr, sizeof(pid_t), pids__compare);
	for (struct holder *holder = lineage->holders; holder; holder = holder->hh.next) {
		holder->renewing = is_listed(roots, holder->root);
		count += holder->renewing;
	}
	return count;
}

/* The old stop before the new start, so that nothing counts twice or needs a second counter. */
static void switch_over(struct capture *capture, const struct pid_list *roots,
			const struct attachment *first_new)
{
	struct attachment *old, *next;

	for (old = capture->attachments; old != first_new; old = old->next) {
		const struct holder *holder = find_holder(&capture->lineage, old->tid);

		old->replaced = is_listed(roots, old->tid) || (holder && holder->renewing);
		if (old->replaced)
			attachment__stop_renewable(old);
	}
	start_from(capture, first_new);
	DL_FOREACH_SAFE(capture->attachments, old, next)
		if (TAKE(old->replaced, false))
			attachment__retire_renewable(capture, old);
	for (struct holder *holder = capture->lineage.holders; holder; holder = holder->hh.next) {
		holder->root = holder->renewing ? holder->tid : holder->root;
		holder->inherited = false;
	}
	capture->lineage.nr_inherited = 0;
}

/* If any thread refuses, all keep what they have. */
static int renew(struct capture *capture, bool everyone, struct error *err)
{
	const struct attachment *last = capture->attachments->prev;
	struct lineage *lineage = &capture->lineage;
	autopids struct pid_list roots = { 0 };
	struct holder *holder;
	int ret = 0;

	for (holder = lineage->holders; holder; holder = holder->hh.next)
		if ((holder->inherited || everyone) && pid_list__add(&roots, holder->root))
			return error__oom(err);
	if (mark_renewing(lineage, &roots) * capture->stream->nr_events * capture->stream->nr_cpus >
	    MOST_DESCRIPTORS)
		return error__set(err, EMFILE, "there are too many of them to attach to");
	for (holder = lineage->holders; !ret && holder; holder = holder->hh.next)
		ret = holder->renewing ? open_own(capture, holder, err) : 0;
	if (!ret)
		switch_over(capture, &roots, last->next);
	while (ret && last->next)
		attachment__close(capture, last->next);
	return ret;
}

int lineage__renew(struct capture *capture)
{
	struct lineage *lineage = &capture->lineage;
	/* The kernel swaps events between a task and its children, so any may have a copy. */
	bool bare = capture->program >= 0 && lineage->has_bare_copies;
	struct error err;
	uint64_t began;
	int ret;

	if (!capture->attachments || !(bare || has_stale_copies(capture)) ||
	    clock__now(CLOCK_MONOTONIC) < lineage->next_renewal)
		return 0;
	began = clock__now(CLOCK_THREAD_CPUTIME_ID);
	ret = lineage->broken ? error__set(&err, ENOTSUP, "%s", lineage->broken) :
				renew(capture, bare, &err);
	lineage->next_renewal =
		clock__now(CLOCK_MONOTONIC) + (ret ? 10 * SEC : 0) +
		RENEWAL_TIME_DIVISOR * (clock__now(CLOCK_THREAD_CPUTIME_ID) - began);
	if (!ret) {
		lineage->has_bare_copies &= !bare;
		lineage->bare_until = bare ? 0 : lineage->bare_until;
		return 0;
	}
	if (bare &&
	    capture__fall_back(capture, NULL, FALLBACK_RUNTIME,
			       "Python threads born between the session's start and its first "
			       "interpreter show only native frames, as %s; record their "
			       "cgroup to avoid that",
			       err.cause))
		return -ENOMEM;
	if (!has_stale_copies(capture))
		return 0;
	return capture__fall_back(capture, NULL, FALLBACK_INHERITED_PERIODS,
				  "threads born during the session keep their first periods, so "
				  "they sample seldom or at a higher cost, as %s; record their "
				  "cgroup to avoid that",
				  err.cause);
}

int capture__set_program(struct capture *capture, int program)
{
	if (TAKE(capture->program, program) != program) {
		capture__give_program(capture);
		capture->lineage.bare_until = stream__now(capture->stream);
	}
	return program >= 0 && capture->lineage.has_bare_copies ? lineage__renew(capture) : 0;
}
