// SPDX-License-Identifier: GPL-2.0-only
/* Node.js, by way of V8. */
#include <fnmatch.h>

#include "base/cleanup.h"
#include "code/runtimes/node/code.h"
#include "code/runtimes/node/versions.h"
#include "code/runtimes/node/walk.h"
#include "code/runtimes/notes.h"

/* Many programs that are not it begin with "node". A deleted file's path has a suffix. */
static bool claims(const char *path)
{
	static const char *const names[] = { "node", "node[0-9 ]*", "nodejs*", "libnode.so*" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!fnmatch(names[i], basename(path), 0))
			return true;
	return false;
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	struct node_layout layout;
	struct loaded_elf elf;
	int ret;

	if (!loaded_files__find(files, memory, V8_MAJOR, &elf))
		return -ENOEXEC;
	ret = node_layout__find(&layout, &elf, err);
	if (ret)
		return ret;
	image->sampled.code.own = (struct code_range){ elf.start, elf.end };
	return walk__attach(state, &image->sampled, &layout, sizeof(layout));
}

static void read_blocked(void *state, pid_t tid, uint64_t sp, struct sampled_stack *stack)
{
	static struct node_walk walk;
	size_t steps = 0;

	node__begin(&walk, state, tid, 0, sp, 0);
	while (!walk.stack.cut && node__step(&walk))
		if (++steps == NODE_MAX_STEPS)
			walk.stack.cut = SAMPLED_TOO_DEEP;
	*stack = walk.stack;
}

const struct runtime node_runtime = {
	.name = "node",
	.claims = claims,
	.symbol = V8_MAJOR,
	.attach = attach,
	.detach = free,
	.read_frame = node_code__read_frame,
	.name_frame = notes__name_frame,
	.read_blocked = read_blocked,
};
