// SPDX-License-Identifier: GPL-2.0-only
/* CRuby. */
#include <string.h>

#include "base/cleanup.h"
#include "code/runtimes/notes.h"
#include "code/runtimes/ruby/code.h"
#include "code/runtimes/ruby/versions.h"
#include "code/runtimes/ruby/walk.h"

#define EXPORTED "ruby_run_node"
/* YJIT's code has one native frame for all the methods that it runs, with three registers in it. */
#ifdef __x86_64__
#define JIT_FRAME_SIZE 24
#else
#define JIT_FRAME_SIZE 0
#endif

static bool claims(const char *path)
{
	return strstr(basename(path), "ruby");
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	struct ruby_layout layout;
	struct loaded_elf elf;
	int ret;

	if (!loaded_files__find(files, memory, EXPORTED, &elf))
		return -ENOEXEC;
	ret = ruby_layout__find(&layout, &elf, image->sampled.salt, err);
	if (ret)
		return ret;
	image->sampled.code.own = (struct code_range){ elf.start, elf.end };
	image->sampled.code.jit = JIT_CALLED;
	image->sampled.code.jit_frame_size = JIT_FRAME_SIZE;
	return walk__attach(state, &image->sampled, &layout, sizeof(layout));
}

static void read_blocked(void *state, pid_t tid, uint64_t sp, struct sampled_stack *stack)
{
	static struct ruby_walk walk;

	(void)tid;
	ruby__begin(&walk, state, sp);
	for (size_t i = 0; i < RUBY_MAX_SEARCH && ruby__search(&walk); i++)
		;
	for (size_t i = 0; i < RUBY_MAX_STEPS && ruby__next_frame(&walk); i++)
		;
	for (size_t i = 0; i < RUBY_MAX_TAGS && ruby__next_tag(&walk); i++)
		;
	for (size_t i = 0; i < walk.stack.depth; i++)
		ruby__anchor(&walk, i);
	*stack = walk.stack;
}

const struct runtime ruby_runtime = {
	.name = "ruby",
	.claims = claims,
	.symbol = EXPORTED,
	.attach = attach,
	.detach = free,
	.learn = ruby_code__learn,
	.name_frame = notes__name_frame,
	.read_blocked = read_blocked,
};
