// SPDX-License-Identifier: GPL-2.0-only
/*
 * --off-cpu: takes the records of context switches out of the flow, and puts samples of
 * offcpu-time in. It works where records leave the rings, so it knows who is blocked now even
 * while samples are held. A stack that it has copied passes the other stages like any, and comes
 * back here unwound.
 */
#include "code/runtimes/address.h"
#include "record/plan/planner.h"
#include "record/recorder/stages/stage.h"
#include "record/waits/stack_reader.h"
#include "record/waits/wait_records.h"

/* Long waits are written this often, by the number of threads. */
#define SLICE_FOR_EACH_THREAD MSEC
#define SHORTEST_SLICE (100 * MSEC)
#define LONGEST_SLICE SEC
#define LIST_INTERVAL SEC
#define TWIN_DELAY MSEC
/* A switch out and a switch in that are this close on one CPU are the same switch. */
#define LONGEST_SWITCH (5 * USEC)
/* Switches that are sampled in a second. Past that, sampling pauses for half a second at a time. */
#define RATE_FOR_EACH_CPU 5000
#define LOWEST_RATE 10000
#define HIGHEST_RATE 100000

struct wait_stage {
	struct stage base; /* its fd is the timer of the reader's chores */
	struct stream *stream;
	const struct options *options;
	struct waits waits;
	struct stack_reader reader;
	unsigned int seed;

	bool sampling; /* as of the last pass */
	uint64_t next_read, next_slice, next_list;
	bool is_stale; /* switch records were lost, and /proc is yet to be asked */

	int64_t max_rate;
	int64_t credit; /* switches that may still be sampled */
	uint64_t credited_at;
	bool suspended;
	uint64_t switches, sampled;

	uint64_t runtime_epoch;
	uint64_t few_registers[3]; /* for the sample at hand */
	uint64_t switched_out_at[MAX_CPUS];
};

/* The pid and tid that a record begins with, or that a switch record has in its trailer. */
struct task_ids {
	pid_t pid, tid;
};

static struct timed_thread *get_thread(struct wait_stage *stage, pid_t pid, pid_t tid)
{
	struct timed_thread *timed =
		pid > 0 && tid > 0 ? waits__get(&stage->waits, pid, tid) : NULL;

	return timed && timed->state != THREAD_EXITED ? timed : NULL;
}

static void take_sample(struct wait_stage *stage, const struct ring_record *record)
{
	const struct sample_head *head = (const void *)record->header;
	struct wait_place place;
	struct timed_thread *timed;

	stage->sampled++;
	stage->credit--;
	if (!switch_sample__parse(&place, stage->waits.attr, record->header))
		return;
	place.cpu = record->lane->cpu;
	timed = get_thread(stage, head->pid, head->tid);
	if (timed)
		waits__place(&stage->waits, timed, &place, record->time);
}

static void take_switch(struct wait_stage *stage, const struct ring_record *record)
{
	const struct perf_event_header *header = record->header;
	const struct task_ids *ids = (const struct task_ids *)(header + 1) +
				     (header->type == PERF_RECORD_SWITCH_CPU_WIDE);
	enum switch_state state = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ?
					  THREAD_RUNNABLE :
					  THREAD_BLOCKED;
	uint64_t *out_at = &stage->switched_out_at[record->lane->cpu];
	bool out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct timed_thread *timed;

	if (out)
		*out_at = record->time;
	if ((const char *)(ids + 1) > (const char *)header + header->size)
		return;
	timed = get_thread(stage, ids->pid, ids->tid);
	if (!timed)
		return;
	if (!out) {
		/* The switch itself counts as CPU time of the thread that comes in. */
		bool began = *out_at > timed->counted && record->time - *out_at < LONGEST_SWITCH;

		waits__switch_in(&stage->waits, timed, began ? *out_at : record->time);
		return;
	}
	/* A thread that was born during the attach can have our events twice. */
	if (timed->state == state && record->time < timed->since + TWIN_DELAY)
		return;
	stage->switches++;
	if (!stack_reader__covers(&stage->reader, record->lane->cpu))
		state = THREAD_RUNNING;
	waits__set_state(&stage->waits, timed, state, record->time);
	timed->at.place.cpu = record->lane->cpu;
}

/* Any wait may have ended among the records that were lost, so none is counted any further. */
static void take_loss(struct wait_stage *stage, uint64_t time)
{
	for (struct timed_thread *timed = stage->waits.threads; timed; timed = timed->hh.next)
		if (timed->state != THREAD_EXITED)
			waits__set_state(&stage->waits, timed, THREAD_RUNNING, time);
	stage->is_stale = true;
}

static void take_fork(struct wait_stage *stage, const struct task_record *ids, uint64_t time)
{
	const struct timed_thread *parent = waits__find(&stage->waits, ids->parent_tid);
	struct timed_thread *child = waits__find(&stage->waits, ids->tid);
	uint64_t cgroup = parent ? parent->at.place.cgroup : 0;

	if (child)
		waits__remove(&stage->waits, child, time);
	if (!parent || (stage->stream->per_task && stage->options->no_inherit))
		return;
	child = get_thread(stage, ids->pid, ids->tid);
	if (!child)
		return;
	child->at.place.cgroup = cgroup;
	if (stage->sampling)
		waits__set_state(&stage->waits, child, THREAD_NEW, time);
}

/* What a thread has added up is written while its maps are still there. */
static void take_sideband(struct wait_stage *stage, const struct ring_record *record)
{
	const struct perf_event_header *header = record->header;
	const struct task_record *ids = (const void *)header;
	bool execs = header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct timed_thread *timed;

	if (header->size < sizeof(*ids))
		return;
	if (header->type == PERF_RECORD_FORK)
		take_fork(stage, ids, record->time);
	if (!execs && header->type != PERF_RECORD_EXIT)
		return;
	timed = waits__find(&stage->waits, execs ? ids->pid : ids->tid);
	if (!timed)
		return;
	waits__clear_sites(&stage->waits, timed, record->time);
	waits__set_state(&stage->waits, timed, execs ? THREAD_RUNNING : THREAD_EXITED,
			 record->time);
}

static void follow_runtimes(struct wait_stage *stage)
{
	uint64_t epoch = stage->stream->tasks.runtime_epoch;

	if (TAKE(stage->runtime_epoch, epoch) != epoch)
		waits__forget_chains(&stage->waits);
}

static int take_record(struct stage *base, const struct ring_record *record)
{
	struct wait_stage *stage = (struct wait_stage *)base;
	uint32_t type = record->header->type;

	follow_runtimes(stage);
	if (!record->lane->event)
		take_sideband(stage, record);
	if (record->lane->event != base->lane.event)
		return 0;
	if (type == PERF_RECORD_SAMPLE)
		take_sample(stage, record);
	else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		take_switch(stage, record);
	else if (type == PERF_RECORD_LOST)
		take_loss(stage, record->time);
	return type == PERF_RECORD_LOST ? 0 : STAGE_DROP;
}

static void adopt(struct wait_stage *stage, pid_t tid, uint64_t time)
{
	const struct thread *thread = tasks__find(&stage->stream->tasks, tid);
	struct timed_thread *timed = waits__find(&stage->waits, tid);

	if (!timed && thread && !thread->exit_time) {
		timed = get_thread(stage, thread->process->pid, tid);
		/* A command has been waiting for us to let it start. */
		if (timed && stage->options->target != TARGET_COMMAND)
			waits__set_state(&stage->waits, timed, THREAD_UNKNOWN, time);
	}
	if (timed)
		timed->listed = true;
}

/* Its EXIT record was lost, or it has left the cgroup, whose events then show no more of it. */
static bool has_left(struct wait_stage *stage, const struct timed_thread *timed, uint64_t time)
{
	enum target_kind target = stage->options->target;
	struct task_status status;
	const struct thread *thread;

	if (time < timed->since + LIST_INTERVAL)
		return false;
	if (timed->state == THREAD_EXITED)
		return true;
	if (!stage->stream->per_task && target != TARGET_SYSTEM)
		return !timed->listed;
	thread = tasks__find(&stage->stream->tasks, timed->tid);
	return (!thread || thread->exit_time) &&
	       (proc__status("", timed->tid, &status) || status.zombie);
}

/* Finds the threads that have been blocked since before we could see them switch. */
static int list_threads(struct wait_stage *stage, uint64_t now)
{
	autopids struct pid_list threads = { 0 };
	struct timed_thread *timed, *next;

	if (capture__list_threads(stage->base.context->capture, &threads))
		return -ENOMEM;
	for (size_t i = 0; i < threads.nr; i++)
		adopt(stage, threads.pids[i], now);
	HASH_ITER(hh, stage->waits.threads, timed, next) {
		if (has_left(stage, timed, now)) {
			waits__remove(&stage->waits, timed, now);
			continue;
		}
		timed->listed = false;
		if (stage->is_stale && timed->state == THREAD_RUNNING)
			waits__set_state(&stage->waits, timed, THREAD_UNKNOWN, now);
	}
	stage->is_stale = false;
	stage->next_list = now + LIST_INTERVAL;
	return 0;
}

/* The pauses are timed by the clock and not by switches, so that no kind of wait is favoured. */
static int limit_rate(struct wait_stage *stage, uint64_t now)
{
	struct capture *capture = stage->base.context->capture;
	uint64_t span = MIN(now - stage->credited_at, SEC);
	int64_t full = stage->max_rate / 2;
	bool suspend;

	stage->credited_at = now;
	stage->credit = MIN(stage->credit + (int64_t)(span * stage->max_rate / SEC), full);
	suspend = stage->credit < (stage->suspended ? full : 0);
	if (TAKE(stage->suspended, suspend) == suspend)
		return 0;
	capture__suspend_switch_samples(capture, suspend);
	if (!suspend)
		return 0;
	return capture__fall_back(
		capture, NULL, FALLBACK_SWITCH_RATE,
		"there were over %d context switches a second, so only some are sampled; each "
		"thread's time off the CPU is still exact, and its short waits are shared out like "
		"those that were sampled",
		(int)stage->max_rate);
}

/* The stacks come before the records that tell whether their threads held still. */
static void begin_pass(struct stage *base)
{
	struct wait_stage *stage = (struct wait_stage *)base;

	chores__collect(stage->reader.chores, &stage->waits);
	/* The reader may have set the timer off. If a round is due, the end of the pass sets it. */
	if (!stage->sampling || stage->next_read > base->context->until)
		chores__wake_in(stage->reader.chores,
				stage->next_read - MIN(stage->next_read, base->context->until));
}

static int read_stacks(struct wait_stage *stage, uint64_t now)
{
	/* An uneven beat keeps out of step with any loop of the workload's. */
	uint64_t pause = LONG_WAIT / 2 + rand_r(&stage->seed) % (LONG_WAIT / USEC) * USEC;

	stage->next_read = now + pause;
	chores__wake_in(stage->reader.chores, pause);
	if (!stage->stream->dropping)
		stack_reader__ask(&stage->reader, &stage->waits, now);
	if (!stage->reader.nr_refused)
		return 0;
	return capture__fall_back(
		stage->base.context->capture, NULL, FALLBACK_WAIT_STACKS,
		"some waits have only their innermost user frame, as reading another "
		"process's stack needs CAP_SYS_PTRACE");
}

static void stop(struct wait_stage *stage, uint64_t time)
{
	waits__write(&stage->waits, time, true);
	take_loss(stage, time);
	stage->next_read = stage->next_list = 0;
	chores__wake_in(stage->reader.chores, 0);
}

static int end_pass(struct stage *base)
{
	struct wait_stage *stage = (struct wait_stage *)base;
	bool was_sampling = TAKE(stage->sampling, capture__is_sampling(base->context->capture));
	uint64_t now = base->context->until;
	int ret = 0;

	follow_runtimes(stage);
	if (!stage->sampling) {
		if (was_sampling)
			stop(stage, now);
		return 0;
	}
	if (base->context->ends_file || now >= stage->next_slice) {
		uint64_t slice = HASH_COUNT(stage->waits.threads) * SLICE_FOR_EACH_THREAD;

		waits__write(&stage->waits, now, base->context->ends_file);
		stage->next_slice = now + MIN(MAX(slice, SHORTEST_SLICE), LONGEST_SLICE);
	}
	if (now >= stage->next_list)
		ret = list_threads(stage, now);
	if (!ret && now >= stage->next_read)
		ret = read_stacks(stage, now);
	return ret ?: limit_rate(stage, now);
}

static bool has_runtime_frames(const struct unwound_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (runtime_address__is(stack->frames[i].pc))
			return true;
	return false;
}

static int keep_chain(struct wait_stage *stage, struct wait_stack *stack,
		      struct staged_sample *sample)
{
	uint64_t chain[2 * UNWIND_MAX_FRAMES + 3], *end;
	enum stack_cut *cut = &sample->stack->cut;

	if (!stack->at.place.nr_registers && (*cut == CUT_BAD_RULES || *cut == CUT_NO_RULES ||
					      *cut == CUT_GENERATED || *cut == CUT_STUB))
		*cut = CUT_NO_REGISTERS;
	stack->provisional = *cut == CUT_BEHIND || *cut == CUT_TABLE_LATE;
	/* Those were read only now. */
	if (sample->blocked && has_runtime_frames(sample->stack))
		stack->read_at = stream__now(stage->stream);
	end = unwound_stack__to_chain(sample->stack, chain, chain + ARRAY_SIZE(chain));
	return wait_stack__set_chain(stack, chain, end - chain);
}

static int unwind_copy(struct stage *base, struct staged_sample *sample)
{
	const struct sample_head *head = (const void *)sample->raw.record;
	struct wait_stage *stage = (struct wait_stage *)base;
	struct unwind_sample *saved = &sample->raw.saved;
	const struct timed_thread *timed;
	struct wait_stack *stack;
	int ret;

	if (sample->event != base->lane.event)
		return stage__sample(base->inner, sample);
	HASH_FIND(hh, stage->reader.copies, &head->id, sizeof(head->id), stack);
	timed = stack ? waits__find(&stage->waits, stack->tid) : NULL;
	sample->blocked = timed && timed->stack == stack;
	if (stack && !stack->at.place.nr_registers) {
		saved->register_mask =
			wait_place__few_registers(&stack->at.place, stage->few_registers);
		saved->registers = stage->few_registers;
	}

	ret = stage__sample(base->inner, sample);
	if (!ret && stack)
		ret = keep_chain(stage, stack, sample);
	return ret || wait_sample__period(stage->waits.attr, sample->raw.record) ? ret : STAGE_DROP;
}

static void add_status(const struct stage *base, json_t *status)
{
	const struct wait_stage *stage = (const struct wait_stage *)base;
	json_t *own = json_pack(
		"{sI sI sI sI}", "threads", (json_int_t)HASH_COUNT(stage->waits.threads),
		"switches", (json_int_t)stage->switches, "sampled_switches",
		(json_int_t)stage->sampled, "stacks_read", (json_int_t)stage->reader.nr_read);

	json_object_set_new(status, "waits", own);
}

static int start(struct stage *base)
{
	struct wait_stage *stage = (struct wait_stage *)base;

	/* It takes a while, which is better spent before sampling begins. */
	if (stage->options->target != TARGET_COMMAND)
		stack_reader__prepare(&stage->reader);
	/* So the first pass comes at once. */
	stage->sampling = true;
	chores__wake_in(stage->reader.chores, 1);
	return 0;
}

static int open_stage(struct stage *base, struct error *err)
{
	struct wait_stage *stage = (struct wait_stage *)base;
	int64_t rate = RATE_FOR_EACH_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	int ret;

	stage->options = base->context->options;
	stage->reader.stream = stage->stream = base->context->stream;
	base->lane.event = &stage->stream->events[stage->stream->nr_events - 1];
	if (!base->lane.event->planned->off_cpu)
		return STAGE_UNUSED;
	base->made = &stage->waits.out;
	stage->waits.attr = &base->lane.event->planned->attr;
	stage->reader.cpus = cpus__count(&stage->options->cpus) ? &stage->options->cpus : NULL;
	stage->max_rate = MIN(MAX(rate, LOWEST_RATE), HIGHEST_RATE);
	stage->seed = clock__now(CLOCK_MONOTONIC);
	ret = stack_reader__start(&stage->reader);
	if (ret)
		return error__errno(err, -ret, "cannot start the reading of stacks");
	base->fd = stage->reader.chores->fd;
	return 0;
}

static void close_stage(struct stage *base)
{
	struct wait_stage *stage = (struct wait_stage *)base;

	waits__release(&stage->waits);
	stack_reader__stop(&stage->reader);
	free(base->lane.baseline);
}

const struct stage_type wait_stage = {
	.size = sizeof(struct wait_stage),
	.open = open_stage,
	.close = close_stage,
	.start = start,
	.begin_pass = begin_pass,
	.record = take_record,
	.sample = unwind_copy,
	.end_pass = end_pass,
	.add_status = add_status,
};
