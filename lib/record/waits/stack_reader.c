// SPDX-License-Identifier: GPL-2.0-only
#include "record/waits/stack_reader.h"

#include <utlist.h>

#include "record/waits/wait_records.h"
#include "system/host/cgroup.h"

/* No id of the kernel's is this large. */
#define FIRST_ID (UINT64_C(1) << 63)
/* The copies of one round. */
#define MAX_BYTES ((size_t)1 << 20)
#define FUNCTIONS_LIFE (60 * SEC)

static uint64_t find_cgroup(const struct stream *stream, pid_t tid)
{
	char path[PATH_MAX];

	if (!stream->tasks.cgroups || cgroup__of_task("", tid, path))
		return 0;
	for (const struct cgroup *cgroup = stream->tasks.cgroups; cgroup; cgroup = cgroup->hh.next)
		if (!strcmp(cgroup->path, path))
			return cgroup->id;
	return 0;
}

/* For a wait whose start had no sample. */
static int ask_proc(struct stack_reader *reader, const struct timed_thread *timed,
		    struct wait_place *place, uint64_t kernel[WAIT_MAX_KERNEL_FRAMES])
{
	struct blocked_thread thread;
	int ret = blocked__read(timed->tid, &thread);

	if (ret)
		return ret;
	if (!stack_reader__covers(reader, thread.cpu))
		return -EAGAIN;
	*place = (struct wait_place){
		.cgroup = timed->at.place.cgroup ?: find_cgroup(reader->stream, timed->tid),
		.cpu = thread.cpu,
		.abi = thread.sp > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
		.pc = thread.pc,
		.sp = thread.sp,
		.fp = timed_thread__frame_pointer_at(timed, thread.pc, thread.sp),
		.kernel = kernel,
		.nr_kernel = blocked__kernel_stack(timed->tid, &reader->functions, kernel,
						   WAIT_MAX_KERNEL_FRAMES),
	};
	reader->functions_used_at = stream__now(reader->stream);
	return 0;
}

static int copy_stack(struct stack_reader *reader, struct wait_stack *stack, size_t largest)
{
	autofree uint8_t *copy = malloc(largest);
	ssize_t size =
		copy ? blocked__copy_stack(stack->tid, stack->at.place.sp, copy, largest) : -ENOMEM;

	reader->nr_refused += size == -EPERM;
	if (size < 0)
		return (int)size;
	wait_stack__set_copy(stack, TAKE_PTR(copy), size, &reader->copies,
			     FIRST_ID + reader->nr_read++);
	return 0;
}

/* It may have woken and exited since the last pass, and then the next one has the records. */
static void note_gone(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	if (TAKE(timed->seemed_gone, true))
		waits__set_state(waits, timed, THREAD_EXITED, time);
}

static void read_one(struct stack_reader *reader, struct waits *waits, struct timed_thread *timed,
		     uint64_t time)
{
	struct wait_place place = timed->at.place;
	uint64_t kernel[WAIT_MAX_KERNEL_FRAMES];
	struct blocked_thread unused;
	struct wait_stack *stack;
	int ret = timed->placed ? 0 : ask_proc(reader, timed, &place, kernel);

	/* Of one that we saw block, the switch record will tell the end. */
	if (ret == -EAGAIN && timed->state == THREAD_UNKNOWN)
		waits__set_state(waits, timed, THREAD_RUNNING, time);
	if (ret == -ESRCH)
		note_gone(waits, timed, time);
	if (ret)
		return;
	stack = wait_stack__new(timed->tid, timed->state == THREAD_RUNNABLE, &place, CUT_UNREAD);
	if (!stack) {
		waits->out.failed = true;
		return;
	}
	ret = place.pc ? copy_stack(reader, stack, waits->attr->sample_stack_user) : 0;
	if (ret == -ESRCH && blocked__read(timed->tid, &unused) == -ESRCH) {
		wait_stack__free(stack);
		note_gone(waits, timed, time);
		return;
	}
	stack->read_at = stream__now(reader->stream);
	waits__set_stack(waits, timed, stack);
	if (stack->copy)
		wait_sample__add(&waits->out, waits->attr, timed->pid, stack, time, 0);
}

void stack_reader__read(struct stack_reader *reader, struct waits *waits, uint64_t time,
			uint64_t allowance)
{
	uint64_t began = clock__now(CLOCK_THREAD_CPUTIME_ID);
	size_t limit = waits->out.size + MAX_BYTES, count = 0;
	struct timed_thread *timed, *next;

	if (reader->functions.loaded && time > reader->functions_used_at + FUNCTIONS_LIFE)
		kernel_functions__release(&reader->functions);
	DL_FOREACH_SAFE2(waits->unread, timed, next, next_unread)
	{
		if (!timed_thread__wants_reading(timed, time))
			continue;
		read_one(reader, waits, timed, time);
		if (waits->out.size > limit ||
		    (++count % 8 == 0 && clock__now(CLOCK_THREAD_CPUTIME_ID) - began > allowance))
			break;
	}
}
