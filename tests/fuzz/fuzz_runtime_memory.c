// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process's memory, as the inspector reads it for each runtime. The input lies at MEMORY_START,
 * where a module is said to begin, and serves as a stack copy and as the BPF program's note too.
 */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/runtimes/inspect.h"
#include "code/runtimes/interleave.h"

/* runtime_memory_seeds.py has these too. */
#define MEMORY_START 0x10000
#define TID 77
#define MAPS "10000-20000 r--p 00000000 01:01 1 /lib/libpython3.so\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static _Alignas(TEXT_ALIGNMENT) char texts[TEXTS_SIZE];

static int file_with(const void *data, size_t size, off_t offset)
{
	int fd = memfd_create("memory", MFD_CLOEXEC);

	if (fd < 0 || io__pwrite(fd, data, size, offset) ||
	    (offset && ftruncate(fd, offset + roundup(size, 4096))))
		abort();
	return fd;
}

static struct answer ask(struct inquiry *inquiry, enum inquiry_type type, const void *data,
			 size_t size, int *fds)
{
	static struct frame_names out = { .texts = texts };

	out.answer.size = out.texts_size = 0;
	out.epoch++;
	inquiry->size = MIN(size, MAX_INQUIRY_DATA);
	inquiry->type = type;
	inspect(inquiry, data, fds, &out);
	return (struct answer){ out.answer.data, out.answer.size };
}

static void read_blocked(struct inquiry *inquiry, const uint64_t *words, size_t size)
{
	static struct unwound_stack native, merged;
	struct answer answer = ask(inquiry, INQUIRE_BLOCKED, NULL, 0, NULL);
	uint64_t addresses[SAMPLED_MAX_FRAMES + 1] = { 0 };
	struct sampled_stack stack;
	struct name_answer name;
	size_t found = 0;

	if (!answer.size || !answer__take(&answer, &stack, answer.size))
		return;
	answer = ask(inquiry, INQUIRE_NAMES, stack.frames, stack.depth * sizeof(*stack.frames),
		     NULL);
	for (size_t i = 0; i < stack.depth; i++) {
		if (!answer__take_name(&answer, &name))
			abort();
		addresses[i] = UINT64_MAX - 1 - i;
	}

	/* Whatever the native frames are, each of the runtime's comes out once, in its order. */
	native.depth = MIN(size / 16, 32);
	native.cut = size % 2 ? CUT_COPY_FULL : STACK_WHOLE;
	for (size_t i = 0; i < native.depth; i++)
		native.frames[i] =
			(struct unwind_frame){ .pc = (uint32_t)words[size / 8 - 1 - 2 * i] + 1ULL,
					       .sp = words[size / 8 - 2 - 2 * i] };
	interleave(&native, &stack, addresses, &merged);
	for (size_t i = 0; i < merged.depth; i++)
		if (merged.frames[i].pc > INT64_MAX && merged.frames[i].pc != addresses[found++])
			abort();
	if (found != stack.depth)
		abort();
}

static void step_through(struct inquiry *inquiry, const uint64_t *words, size_t size)
{
	const uint64_t *last = words + size / 8 - 3;
	struct step_answer step;
	struct name_answer name;
	struct answer answer;

	inquiry->stack_start = MEMORY_START;
	inquiry->step.frame = (struct unwind_frame){ last[0], last[1], last[2], .exact = size % 2 };
	answer = ask(inquiry, INQUIRE_STEP, words, size, NULL);
	while (answer__take(&answer, &step, sizeof(step)))
		for (uint32_t i = 0; i < step.nr_names; i++)
			if (!answer__take_name(&answer, &name))
				abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree uint64_t *words = size < 64 ? NULL : malloc(size);
	struct answer hostile = { data, size }, one;
	char function[RUNTIME_NAME_MAX], file[RUNTIME_NAME_MAX];
	struct name_answer name, inlined[MAX_INLINED];

	/* The recorder's own reading of what a subverted inspector might answer. */
	memcpy(texts + TEXTS_SIZE - MIN(size, TEXTS_SIZE), data, MIN(size, TEXTS_SIZE));
	while (answer__take_one(&hostile, &one) || (one = TAKE(hostile, (struct answer){ 0 })).size)
		while (answer__take_name(&one, &name)) {
			name_answer__read(&name, texts, function, file);
			name_answer__expand(&name, texts, name.line, inlined);
		}
	if (!words)
		return 0;
	memcpy(words, data, size);
	for (uint32_t runtime = 0; runtime < NR_RUNTIMES; runtime++) {
		struct inquiry inquiry = { .runtime = runtime, .tid = TID, .salt = 1 };
		struct sampled_frame frame = { words[1], 0, (int16_t)words[0], words[2] };

		ask(&inquiry, INQUIRE_ATTACH, NULL, 0,
		    (int[]){ file_with(data, size, MEMORY_START),
			     file_with(MAPS, strlen(MAPS), 0) });
		read_blocked(&inquiry, words, size);
		step_through(&inquiry, words, size);
		ask(&inquiry, INQUIRE_LEARN, words, size, NULL);
		one = ask(&inquiry, INQUIRE_NAMES, &frame, sizeof(frame), NULL);
		if (answer__take_name(&one, &name))
			name_answer__expand(&name, texts, frame.position, inlined);
		ask(&inquiry, INQUIRE_DETACH, NULL, 0, NULL);
	}
	return 0;
}
