/* SPDX-License-Identifier: GPL-2.0-only */
/* Node.js's part of the BPF program. */
#pragma once

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/node/walk.h"

/* The interpreter's registers, r12 and r9, by their words in pt_regs. */
#define V8_BYTECODE_REGISTER 3
#define V8_OFFSET_REGISTER 8

MAP(node_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct node_walk, 1);

static long node__step_on(__u32 index, struct node_walk **walk)
{
	return !node__step(*walk);
}

walk_inline struct sampled_stack *node__sample(const struct sampled_image *image,
					       const struct sampled_thread *thread)
{
	struct node_walk *walk = bpf_map_lookup_elem(&node_walks, &(__u32){ 0 });

	if (!walk)
		return NULL;
	node__begin(walk, image, bpf_get_current_pid_tgid(), thread->pc, thread->sp, thread->fp);
	walk->bytecode_register = kernel_word(thread->registers + V8_BYTECODE_REGISTER);
	walk->offset_register = kernel_word(thread->registers + V8_OFFSET_REGISTER);
	if (bpf_loop(NODE_MAX_STEPS, node__step_on, &walk, 0) == NODE_MAX_STEPS)
		walk->stack.cut = SAMPLED_TOO_DEEP;
	return &walk->stack;
}
