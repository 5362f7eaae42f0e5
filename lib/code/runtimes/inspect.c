// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/inspect.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/walk.h"

/* New code is slow to read. A batch ends after this, so that it is not taken for one that hangs. */
#define LONGEST_BATCH (50 * MSEC)

static struct attached {
	const struct runtime *runtime; /* NULL if the slot is free */
	void *state;
	struct memory memory;
	struct code_range generated;
} slots[MAX_ATTACHED];

static void detach(struct attached *process)
{
	if (!process->runtime)
		return;
	process->runtime->detach(process->state);
	close_fd(&process->memory.fd);
	process->runtime = NULL;
}

static void attach(struct attached *process, const struct inquiry *inquiry, int fds[NR_ATTACH_FDS],
		   struct buf *answer)
{
	const struct runtime *runtime = runtime_table[inquiry->runtime];
	struct attach_answer found = { .image.sampled.salt = inquiry->salt };
	struct loaded_files files = { 0 };

	detach(process);
	process->memory.fd = TAKE_FD(fds[ATTACH_MEMORY]);
	found.result = loaded_files__read(&files, TAKE_FD(fds[ATTACH_MAPS])) ?
			       -EAGAIN :
			       runtime->attach(&process->state, &process->memory, &files,
					       &found.image, &found.err);
	loaded_files__release(&files);
	process->generated = found.image.generated;
	if (found.result)
		close_fd(&process->memory.fd);
	else
		process->runtime = runtime;
	buf__add(answer, &found, sizeof(found));
}

/* Goes on to the first frame that is not the runtime's, so that a stack takes few inquiries. */
static void step_through(struct attached *process, const struct inquiry *inquiry, const void *data,
			 struct frame_names *out)
{
	struct stack_copy stack = { inquiry->stack_start, data,
				    inquiry->size - inquiry->step.parked_size };
	struct runtime_step step = inquiry->step;
	struct buf *answer = &out->answer;

	step.stack = &stack;
	step.parked = stack.data + stack.size;
	for (size_t i = 0;
	     i < UNWIND_MAX_FRAMES && buf__reserve(answer, sizeof(struct step_answer)); i++) {
		size_t start = TAKE(answer->size, answer->size + sizeof(struct step_answer));
		struct unwind_frame caller = { 0 };
		enum unwind_step result;

		out->nr = 0;
		result = process->runtime->step(process->state, &step, &caller, out);
		if (answer->failed || answer->size > MAX_ANSWER) {
			answer->size = start;
			return;
		}
		step.callee = step.frame;
		step.frame = (struct unwind_frame){ caller.pc, caller.sp, caller.fp,
						    .exact = caller.exact };
		*(struct step_answer *)(answer->data + start) =
			(struct step_answer){ caller.pc,    caller.sp, caller.fp,
					      caller.exact, result,    out->nr };
		if (result != STEP_TAKEN ||
		    !code_range__has(&process->generated, unwind_frame__address(&caller)))
			return;
		step.link = 0;
		if (!i)
			memset(step.registers, 0, sizeof(step.registers));
	}
}

static void name_frames(const struct runtime *runtime, const struct attached *process,
			const struct sampled_frame *frames, size_t nr, struct frame_names *out)
{
	for (size_t i = 0; i < nr; i++) {
		if (runtime->name_frame(&frames[i], out))
			continue;
		if (runtime->read_frame && process->runtime == runtime)
			runtime->read_frame(process->state, &frames[i]);
		if (!runtime->name_frame(&frames[i], out))
			frame_names__add(out, NAME_NO_NOTE, NULL, 0);
	}
}

void inspect(const struct inquiry *inquiry, const void *data, int fds[NR_ATTACH_FDS],
	     struct frame_names *out)
{
	const struct runtime *runtime = runtime_table[inquiry->runtime];
	struct attached *process = &slots[inquiry->slot];
	struct sampled_stack blocked;

	memory__refresh();
	walk__use(runtime, &process->memory);
	if (inquiry->type == INQUIRE_ATTACH) {
		attach(process, inquiry, fds, &out->answer);
	} else if (inquiry->type == INQUIRE_DETACH) {
		detach(process);
	} else if (inquiry->type == INQUIRE_LEARN && runtime->learn) {
		runtime->learn(data, inquiry->size);
	} else if (inquiry->type == INQUIRE_NAMES && runtime->name_frame) {
		name_frames(runtime, process, data, inquiry->size / sizeof(struct sampled_frame),
			    out);
	} else if (process->runtime != runtime) {
		return;
	} else if (inquiry->type == INQUIRE_STEP && runtime->step) {
		step_through(process, inquiry, data, out);
	} else if (inquiry->type == INQUIRE_BLOCKED && runtime->read_blocked) {
		runtime->read_blocked(process->state, inquiry->tid, inquiry->stack_start, &blocked);
		buf__add(&out->answer, &blocked,
			 offsetof(struct sampled_stack, frames) +
				 blocked.depth * sizeof(*blocked.frames));
	}
}

void inspect_batch(const void *request, size_t size, int fds[PACKET_FDS], struct buf *result)
{
	const struct batch_request *batch = request;
	static struct batch_memory *memory;
	static struct frame_names out;
	uint64_t due = clock__now(CLOCK_MONOTONIC) + LONGEST_BATCH;
	size_t filled = 0;

	if (!memory) {
		memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);
		result->failed = size || memory == MAP_FAILED;
		if (!result->failed)
			madvise(memory, sizeof(*memory), MADV_NOHUGEPAGE);
		return;
	}
	out.texts = memory->texts;
	if (TAKE(out.epoch, batch->epoch) != batch->epoch)
		out.texts_size = 0;
	for (size_t at = 0; at < batch->size && out.texts_size <= TEXTS_FULL &&
			    filled + sizeof(uint64_t) + MAX_ANSWER <= sizeof(memory->answers);) {
		const struct inquiry *inquiry = (const void *)(memory->inquiries + at);
		uint64_t answer_size;

		out.answer.size = 0;
		inspect(inquiry, inquiry + 1, fds, &out);
		answer_size = out.answer.size;
		memcpy(memory->answers + filled, &answer_size, sizeof(answer_size));
		filled += sizeof(answer_size);
		if (answer_size)
			memcpy(memory->answers + filled, out.answer.data, answer_size);
		filled += answer_size;
		at += sizeof(*inquiry) + ALIGN8(inquiry->size);
		if ((inquiry->type == INQUIRE_STEP || inquiry->type == INQUIRE_NAMES) &&
		    clock__now(CLOCK_MONOTONIC) >= due)
			break;
	}
	buf__add(result, &(struct batch_result){ filled, out.texts_size },
		 sizeof(struct batch_result));
	result->failed |= out.answer.failed;
}
