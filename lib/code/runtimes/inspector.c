// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/inspector.h"

#include "base/cleanup.h"
#include "base/clock.h"

/* An answer takes microseconds. For this long, a ring at the usual rate has room. */
#define PATIENCE (200 * MSEC)
#define LIMIT (5 * SEC)

/* From here to the struct helper, all runs in the child. */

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
static void step_through(struct attached *process, struct runtime_step step, struct buf *answer)
{
	for (size_t i = 0; i < UNWIND_MAX_FRAMES; i++) {
		struct frame_names names = { answer, 0 };
		struct step_answer taken = { 0 };
		size_t start = answer->size;

		buf__add_zeros(answer, sizeof(taken));
		taken.result = process->runtime->step(process->state, &step, &taken.caller, &names);
		taken.nr_names = names.nr;
		if (answer->failed || answer->size > MAX_ANSWER) {
			answer->size = start;
			return;
		}
		memcpy(answer->data + start, &taken, sizeof(taken));
		if (taken.result != STEP_TAKEN ||
		    !code_range__has(&process->generated, unwind_frame__address(&taken.caller)))
			return;
		step.callee = step.frame;
		step.frame = taken.caller;
		step.link = 0;
		memset(step.registers, 0, sizeof(step.registers));
	}
}

static void name_frames(const struct runtime *runtime, const struct sampled_frame *frames,
			size_t nr, struct buf *answer)
{
	struct frame_names names = { answer, 0 };

	for (size_t i = 0; i < nr; i++)
		if (!runtime->name_frame(&frames[i], &names))
			frame_names__add(&names, NAME_NO_NOTE, NULL, NULL, 0);
}

void inspect(const struct inquiry *inquiry, const void *data, size_t size, int fds[NR_ATTACH_FDS],
	     struct buf *answer)
{
	const struct runtime *runtime = runtime_table[inquiry->runtime];
	struct attached *process = &slots[inquiry->slot];
	struct stack_copy stack = { inquiry->stack_start, data, size };
	struct runtime_step step = inquiry->step;
	struct sampled_stack blocked;

	memory__refresh();
	step.stack = &stack;
	if (inquiry->type == INQUIRE_ATTACH) {
		attach(process, inquiry, fds, answer);
	} else if (inquiry->type == INQUIRE_DETACH) {
		detach(process);
	} else if (inquiry->type == INQUIRE_LEARN && runtime->learn) {
		runtime->learn(data, size);
	} else if (inquiry->type == INQUIRE_NAMES && runtime->name_frame) {
		name_frames(runtime, data, size / sizeof(struct sampled_frame), answer);
	} else if (process->runtime != runtime) {
		return;
	} else if (inquiry->type == INQUIRE_STEP && runtime->step) {
		step_through(process, step, answer);
	} else if (inquiry->type == INQUIRE_BLOCKED && runtime->read_blocked) {
		runtime->read_blocked(process->state, inquiry->tid, inquiry->stack_start, &blocked);
		buf__add(answer, &blocked,
			 offsetof(struct sampled_stack, frames) +
				 blocked.depth * sizeof(*blocked.frames));
	}
}

static void answer_inquiry(const void *request, size_t size, int fds[PACKET_FDS],
			   struct buf *answer)
{
	const struct inquiry *inquiry = request;

	inspect(inquiry, inquiry + 1, size - sizeof(*inquiry), fds, answer);
}

struct helper inspector = { "perfrecd-memory", answer_inquiry, .patience = PATIENCE,
			    .restart_interval = SEC };
DEFINE_HELPER(inspector)

int inspector__ask(const struct inquiry *inquiry, const void *data, size_t size, const int *fds,
		   struct answer *answer)
{
	static _Alignas(uint64_t) uint8_t received[MAX_ANSWER];
	struct packet request = { .parts = { { (void *)inquiry, sizeof(*inquiry) },
					     { (void *)data, MIN(size, MAX_INQUIRY_DATA) } } };
	ssize_t ret;

	for (; fds && request.nr_fds < NR_ATTACH_FDS; request.nr_fds++)
		request.fds[request.nr_fds] = fds[request.nr_fds];
	ret = helper__ask(&inspector, &request, received, sizeof(received), LIMIT);
	*answer = (struct answer){ received, MAX(ret, 0) };
	return (int)MIN(ret, 0);
}
