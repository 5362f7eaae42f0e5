// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory of a Node.js, from the start of a page of V8's. It begins with that page's first word
 * and a thread's registers. Its frames are walked as the BPF program does, read, and placed.
 */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/runtimes/interleave.h"
#include "code/runtimes/messages.h"
#include "code/runtimes/node/walk.h"

/* node_seeds.py has these too. */
#define MEMORY_START 0x40000
#define ELF_START (MEMORY_START + 0x40)

struct head {
	uint64_t page_word, pc, sp, fp, bytecode_register, offset_register;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static _Alignas(TEXT_ALIGNMENT) char texts[TEXTS_SIZE];

static void name_frame(void *state, const struct sampled_frame *frame)
{
	static struct frame_names out = { .texts = texts };
	char function[RUNTIME_NAME_MAX], file[RUNTIME_NAME_MAX];
	struct name_answer names[MAX_INLINED];

	out.answer.size = out.texts_size = 0;
	out.epoch++;
	node_runtime.read_frame(state, frame);
	if (!node_runtime.name_frame(frame, &out))
		return;
	for (size_t i = 0, nr = name_answer__expand((const void *)out.answer.data, texts,
						    frame->position, names);
	     i < nr; i++) {
		name_answer__read(&names[i], texts, function, file);
		if (getenv("FUZZ_NODE_NAMES"))
			printf("%s %s:%u\n", function, file, names[i].line);
	}
}

/* Against a native stack that has the even ones of the frames, only those come out, in order. */
static void place_frames(const struct sampled_stack *stack)
{
	static struct unwound_stack native, merged;
	static struct placed_frames placed;
	size_t found = 0;

	native.depth = 0;
	for (size_t i = 0; i < stack->depth; i += 2)
		native.frames[native.depth++] =
			(struct unwind_frame){ .pc = stack->frames[i].anchor & 0xffff,
					       .fp = anchor__frame_pointer(stack->frames[i].anchor),
					       .exact = true,
					       .lacks_rules = i % 4 };
	overlay__match(stack, &native, &placed);
	for (size_t i = 0; i < placed.nr; i++) {
		placed.addresses[i] = UINT64_MAX - 1 - i;
		placed.frames[i].end = i + 1;
	}
	overlay(&native, &placed, &merged);
	for (size_t i = 0; i < merged.depth; i++)
		if (merged.frames[i].pc > INT64_MAX &&
		    merged.frames[i].pc != placed.addresses[found++])
			abort();
	if (found != placed.nr)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct loaded_files files = { &(struct loaded_file){ ELF_START, "/bin/node" }, 1 };
	autoclose int fd = memfd_create("memory", MFD_CLOEXEC);
	static struct node_walk walk;
	static uint64_t salt;
	/* Else an earlier input's notes would spare this one its reads. */
	struct runtime_image image = { .sampled.salt = ++salt };
	struct memory memory = { fd };
	struct error err;
	struct head head;
	void *state;

	if (size < sizeof(head))
		return 0;
	if (io__pwrite(fd, data, size, MEMORY_START) ||
	    ftruncate(fd, MEMORY_START + roundup(size, 4096)))
		abort();
	memcpy(&head, data, sizeof(head));
	memory__refresh();
	walk__use(&node_runtime, &memory);
	if (node_runtime.attach(&state, &memory, &files, &image, &err))
		return 0;

	node__begin(&walk, &image.sampled, 1, head.pc, head.sp, head.fp);
	walk.bytecode_register = head.bytecode_register;
	walk.offset_register = head.offset_register;
	for (size_t i = 0; i < NODE_MAX_STEPS && node__step(&walk); i++)
		;
	for (size_t i = 0; i < walk.stack.depth; i++)
		name_frame(state, &walk.stack.frames[i]);
	place_frames(&walk.stack);
	node_runtime.read_blocked(state, 1, head.sp, &walk.stack);
	place_frames(&walk.stack);
	node_runtime.detach(state);
	return 0;
}
