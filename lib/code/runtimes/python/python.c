// SPDX-License-Identifier: GPL-2.0-only
/* CPython. */
#include <string.h>

#include "base/cleanup.h"
#include "code/runtimes/notes.h"
#include "code/runtimes/python/code.h"
#include "code/runtimes/python/versions.h"
#include "code/runtimes/python/walk.h"

#define LOOP "_PyEval_EvalFrameDefault"
/* A version from before 3.6 is told by this, only to be refused. */
#define OLD_LOOP "PyEval_EvalFrameEx"
#define FIRST_MINOR_WITH_JIT 13

/* Where the thread's id is in what pthread_self() points at: in glibc, and in musl. */
#ifdef __aarch64__
static const uint16_t pthread_tid_offsets[] = { 208, 32 };
#else
static const uint16_t pthread_tid_offsets[] = { 720, 48 };
#endif

struct blocked_walk {
	struct python_walk walk;
	pid_t tid;
};

static bool python__has_our_id(struct python_walk *walk)
{
	const struct blocked_walk *blocked = (struct blocked_walk *)walk;

	for (size_t i = 0; i < ARRAY_SIZE(pthread_tid_offsets); i++)
		if ((pid_t)walk__word(walk->thread_id + pthread_tid_offsets[i]) == blocked->tid)
			return true;
	return false;
}

/* Extension modules have "cpython" in their names, so they give away a host of any name. */
static bool claims(const char *path)
{
	return strstr(basename(path), "python");
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	struct interpreter_code *code = &image->sampled.code;
	struct python_layout layout;
	struct loaded_elf elf;
	const char *path = loaded_files__find(files, memory, LOOP, &elf);
	uint64_t loop_size = 0;
	int ret;

	if (!path && !loaded_files__find(files, memory, OLD_LOOP, &elf))
		return -ENOEXEC;
	ret = python_layout__find(&layout, &elf, files, err);
	if (ret || !path)
		return ret ?: -ENOEXEC;
	code->loop.start = loaded_elf__symbol(&elf, LOOP, &loop_size);
	code->loop.end = code->loop.start + loop_size;
	code->jit = layout.minor >= FIRST_MINOR_WITH_JIT ? JIT_CALLED : JIT_NONE;
	/* A program that has the interpreter linked in has functions of its own beside it. */
	code->own = claims(path) ? (struct code_range){ elf.start, elf.end } : code->loop;
	return walk__attach(state, &image->sampled, &layout, sizeof(layout));
}

static void read_blocked(void *state, pid_t tid, uint64_t sp, struct sampled_stack *stack)
{
	static struct blocked_walk blocked;
	struct python_walk *walk = &blocked.walk;

	blocked.tid = tid;
	python__begin(walk, state, sp);
	for (size_t i = 0; i < PYTHON_MAX_SEARCH && python__search(walk); i++)
		;
	for (size_t i = 0; i < PYTHON_MAX_STEPS && python__next_frame(walk); i++)
		;
	walk__end(&walk->stack, walk->frame);
	*stack = walk->stack;
}

const struct runtime python_runtime = {
	.name = "python",
	.claims = claims,
	.symbol = LOOP,
	.attach = attach,
	.detach = free,
	.learn = python_code__learn,
	.name_frame = notes__name_frame,
	.read_blocked = read_blocked,
};
