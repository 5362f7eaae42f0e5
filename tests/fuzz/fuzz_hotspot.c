// SPDX-License-Identifier: GPL-2.0-only
/*
 * A JVM's memory, of either architecture, while it changes and after it has gone. The input lies at
 * MEMORY_START and is the stack copy too. It ends in a script: frames to walk from, each with a
 * word of memory to change afterwards.
 */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/runtimes/hotspot/jvm.h"
#include "code/runtimes/messages.h"
#include "code/unwind/arch.h"

/* hotspot_seeds.py has these too. */
#define MEMORY_START 0x10000
#define NR_WALKS 6
#define MAX_DEPTH 16

enum {
	WALK_EXACT = 1,
	WALK_ARM64 = 2, /* in the first */
	WALK_THEN_EXIT = 4,
	WALK_BLOCKED = 8,
};

struct scripted_walk {
	uint16_t pc, sp, fp, link, change_at, flags;
	uint32_t change_to;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void walk_from(struct jvm *jvm, const struct stack_copy *stack,
		      const struct scripted_walk *walk)
{
	struct runtime_step step = { .stack = stack,
				     .frame = { MEMORY_START + walk->pc, MEMORY_START + walk->sp,
						MEMORY_START + walk->fp,
						.exact = walk->flags & WALK_EXACT },
				     .link = MEMORY_START + walk->link,
				     .parked = stack->data + MIN(walk->link, stack->size),
				     .parked_size = stack->size - MIN(walk->link, stack->size),
				     .is_blocked = walk->flags & WALK_BLOCKED,
				     .time = clock__now(CLOCK_MONOTONIC) };
	static _Alignas(TEXT_ALIGNMENT) char texts[TEXTS_SIZE];
	static struct frame_names names = { .texts = texts };
	char function[RUNTIME_NAME_MAX], file[RUNTIME_NAME_MAX];
	struct unwind_frame caller;
	struct name_answer name;
	struct answer answer;

	for (size_t i = 0; i < RUNTIME_REGISTERS; i++)
		step.registers[i] = i ? step.frame.fp : step.link;
	names.answer.size = names.nr = names.texts_size = 0;
	names.epoch++;
	memory__refresh();
	for (size_t i = 0;
	     i < MAX_DEPTH && hotspot_runtime.step(jvm, &step, &caller, &names) == STEP_TAKEN; i++)
		step.frame = caller;
	answer = (struct answer){ names.answer.data, names.answer.size };
	for (uint32_t i = 0; i < names.nr; i++) {
		if (!answer__take_name(&answer, &name))
			abort();
		name_answer__read(&name, texts, function, file);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct loaded_file libjvm = { MEMORY_START, (char[]){ "libjvm.so" } };
	struct stack_copy stack = { MEMORY_START, data, size };
	autoclose int fd = memfd_create("memory", MFD_CLOEXEC);
	struct scripted_walk script[NR_WALKS];
	struct memory memory = { fd };
	struct runtime_image image;
	struct error err;
	struct jvm *jvm;
	void *state;

	if (size < sizeof(script))
		return 0;
	memcpy(script, data + size - sizeof(script), sizeof(script));
	if (fd < 0 || io__pwrite(fd, data, size, MEMORY_START) ||
	    ftruncate(fd, MEMORY_START + (off_t)roundup(size, 4096)))
		abort();
	memory__refresh();
	if (hotspot_runtime.attach(&state, &memory, &(struct loaded_files){ &libjvm, 1 }, &image,
				   &err))
		return 0;
	jvm = state;
	walk__use(&hotspot_runtime, &memory);
	jvm->arch = script->flags & WALK_ARM64 ? &unwind_arm64 : &unwind_x86_64;
	for (const struct scripted_walk *walk = script; walk < script + NR_WALKS; walk++) {
		walk_from(jvm, &stack, walk);
		if (io__pwrite(fd, &walk->change_to, sizeof(walk->change_to),
			       MEMORY_START + walk->change_at) ||
		    (walk->flags & WALK_THEN_EXIT && ftruncate(fd, 0)))
			abort();
	}
	hotspot_runtime.detach(state);
	return 0;
}
