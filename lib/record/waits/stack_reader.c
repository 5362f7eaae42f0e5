// SPDX-License-Identifier: GPL-2.0-only
#include "record/waits/stack_reader.h"

#include "record/waits/wait_records.h"
#include "system/host/blocked.h"
#include "system/host/cgroup.h"

/* No id of the kernel's is this large. */
#define FIRST_ID (UINT64_C(1) << 63)
/* Of one round: its CPU time, its threads and its copies. */
#define ALLOWANCE (500 * USEC)
#define MAX_THREADS 256
#define MAX_BYTES ((size_t)1 << 20)
#define FUNCTIONS_LIFE (60 * SEC)
#define STOP_PATIENCE SEC

struct stack_read {
	pid_t tid;
	uint64_t since; /* tells its wait from a later one */
	bool placed;	/* a sample has given sp and pc; or else /proc is asked */
	bool wants_cgroup;
	struct blocked_thread thread;

	int result; /* of asking /proc */
	uint64_t *kernel;
	size_t nr_kernel;
	char *cgroup;
	uint8_t *copy;
	ssize_t size; /* of the copy, or a negative errno */
	bool gone;
	uint64_t read_at;
};

/* While the chore is out, all after the first two is the other thread's. */
struct stack_round {
	struct chore chore;
	struct chores chores;
	struct stack_reader *reader;
	uint64_t clock_offset, time;
	size_t largest; /* copy */
	bool is_urgent; /* a runtime's frames are still to be read, while their thread waits */
	struct stack_read *reads;
	size_t nr_asked, nr_done;
	struct kernel_functions functions;
	uint64_t functions_used_at;
};

/* For a wait whose start had no sample. */
static int ask_proc(struct stack_round *round, struct stack_read *read)
{
	int ret = blocked__read(read->tid, &read->thread);
	char path[PATH_MAX];

	if (ret)
		return ret;
	read->kernel = calloc(WAIT_MAX_KERNEL_FRAMES, sizeof(*read->kernel));
	if (!read->kernel)
		return -ENOMEM;
	read->nr_kernel = blocked__kernel_stack(read->tid, &round->functions, read->kernel,
						WAIT_MAX_KERNEL_FRAMES);
	round->functions_used_at = round->time;
	if (read->wants_cgroup && !cgroup__of_task("", read->tid, path))
		read->cgroup = strdup(path);
	return 0;
}

static void read_one(struct stack_round *round, struct stack_read *read)
{
	struct blocked_thread unused;

	read->result = read->placed ? 0 : ask_proc(round, read);
	if (!read->result && read->thread.pc) {
		read->copy = malloc(round->largest);
		read->size = read->copy ? blocked__copy_stack(read->tid, read->thread.sp,
							      read->copy, round->largest) :
					  -ENOMEM;
	}
	read->gone = read->result == -ESRCH ||
		     (read->size == -ESRCH && blocked__read(read->tid, &unused) == -ESRCH);
	read->read_at = clock__now(CLOCK_MONOTONIC) - round->clock_offset;
}

static bool run_round(struct chore *chore)
{
	struct stack_round *round = (struct stack_round *)chore;
	uint64_t began = clock__now(CLOCK_THREAD_CPUTIME_ID);

	for (size_t bytes = 0; round->nr_done < round->nr_asked && bytes <= MAX_BYTES;) {
		struct stack_read *read = &round->reads[round->nr_done++];

		read_one(round, read);
		bytes += MAX(read->size, 0);
		if (round->nr_done % 8 == 0 &&
		    clock__now(CLOCK_THREAD_CPUTIME_ID) - began > ALLOWANCE)
			break;
	}
	return round->is_urgent;
}

static bool has_runtime(struct stream *stream, pid_t tid)
{
	const struct thread *thread = tasks__find(&stream->tasks, tid);

	return thread && thread->process->runtimes.claims;
}

void stack_reader__ask(struct stack_reader *reader, struct waits *waits, uint64_t time)
{
	struct stack_round *round = reader->round;

	if (round->nr_asked)
		return;
	round->is_urgent = false;
	if (round->functions.loaded && time > round->functions_used_at + FUNCTIONS_LIFE)
		kernel_functions__release(&round->functions);
	for (const struct timed_thread *timed = waits->unread;
	     timed && round->nr_asked < MAX_THREADS; timed = timed->next_unread) {
		const struct wait_place *place = &timed->at.place;
		struct stack_read *read;

		if (!timed_thread__wants_reading(timed, time))
			continue;
		read = ARRAY_APPEND(round->reads, round->nr_asked);
		waits->out.failed |= !read;
		if (!read)
			break;
		if (has_runtime(reader->stream, timed->tid))
			round->is_urgent = true;
		*read = (struct stack_read){ timed->tid, timed->since, timed->placed,
					     !place->cgroup && reader->stream->tasks.cgroups,
					     .thread = { .sp = place->sp, .pc = place->pc } };
	}
	if (!round->nr_asked)
		return;
	round->time = time;
	round->largest = waits->attr->sample_stack_user;
	chores__send(&round->chores, &round->chore);
}

static uint64_t find_cgroup(const struct stream *stream, const char *path)
{
	for (const struct cgroup *cgroup = stream->tasks.cgroups; cgroup && path;
	     cgroup = cgroup->hh.next)
		if (!strcmp(cgroup->path, path))
			return cgroup->id;
	return 0;
}

static struct wait_place place_of(const struct stack_reader *reader,
				  const struct timed_thread *timed, const struct stack_read *read)
{
	const struct blocked_thread *thread = &read->thread;

	if (read->placed)
		return timed->at.place;
	return (struct wait_place){
		.cgroup = timed->at.place.cgroup ?: find_cgroup(reader->stream, read->cgroup),
		.cpu = thread->cpu,
		.abi = thread->sp > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
		.pc = thread->pc,
		.sp = thread->sp,
		.fp = timed_thread__frame_pointer_at(timed, thread->pc, thread->sp),
		.kernel = read->kernel,
		.nr_kernel = read->nr_kernel,
	};
}

/* It may have woken and exited since the last pass, and then the next one has the records. */
static void note_gone(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	if (TAKE(timed->seemed_gone, true))
		waits__set_state(waits, timed, THREAD_EXITED, time);
}

static void take_one(struct stack_reader *reader, struct waits *waits, struct stack_read *read)
{
	struct timed_thread *timed = waits__find(waits, read->tid);
	uint64_t time = reader->round->time;
	struct wait_place place;
	struct wait_stack *stack;

	if (!timed || timed->since != read->since || !timed->prev_unread)
		return;
	if (!read->result && !read->placed && !stack_reader__covers(reader, read->thread.cpu))
		read->result = -EAGAIN;
	/* Of one that we saw block, the switch record will tell the end. */
	if (read->result == -EAGAIN && timed->state == THREAD_UNKNOWN)
		waits__set_state(waits, timed, THREAD_RUNNING, time);
	if (read->gone)
		note_gone(waits, timed, time);
	if (read->result || read->gone)
		return;
	place = place_of(reader, timed, read);
	stack = wait_stack__new(timed->tid, timed->state == THREAD_RUNNABLE, &place, CUT_UNREAD);
	if (!stack) {
		waits->out.failed = true;
		return;
	}
	reader->nr_refused += read->size == -EPERM;
	if (read->copy && read->size >= 0)
		wait_stack__set_copy(stack, TAKE_PTR(read->copy), read->size, &reader->copies,
				     FIRST_ID + reader->nr_read++);
	stack->read_at = read->read_at;
	waits__set_stack(waits, timed, stack);
	if (stack->copy)
		wait_sample__add(&waits->out, waits->attr, timed->pid, stack, time, 0);
}

static void clear_round(struct stack_round *round)
{
	for (size_t i = 0; i < round->nr_done; i++) {
		free(round->reads[i].kernel);
		free(round->reads[i].cgroup);
		free(round->reads[i].copy);
	}
	free(TAKE_PTR(round->reads));
	round->nr_asked = round->nr_done = 0;
}

static void take_round(struct chore *chore, void *waits)
{
	struct stack_round *round = (struct stack_round *)chore;

	for (size_t i = 0; i < round->nr_done; i++)
		take_one(round->reader, waits, &round->reads[i]);
	clear_round(round);
}

void stack_reader__prepare(struct stack_reader *reader)
{
	kernel_functions__load(&reader->round->functions);
	reader->round->functions_used_at = stream__now(reader->stream);
}

int stack_reader__start(struct stack_reader *reader)
{
	autofree struct stack_round *round = calloc(1, sizeof(*round));
	int ret = round ? chores__start(&round->chores, NULL) : -ENOMEM;

	if (ret)
		return ret;
	round->chore = (struct chore){ run_round, .done = take_round };
	round->reader = reader;
	reader->chores = &round->chores;
	round->clock_offset = reader->stream->namespace_offset;
	reader->round = TAKE_PTR(round);
	return 0;
}

void stack_reader__stop(struct stack_reader *reader)
{
	struct stack_round *round = reader->round;

	/* A thread that hangs still uses it, and the process is about to end. */
	if (!chores__stop(&round->chores, STOP_PATIENCE))
		return;
	clear_round(round);
	kernel_functions__release(&round->functions);
	free(round);
}
