/* SPDX-License-Identifier: GPL-2.0-only */
/* PHP's part of the BPF program. */
#pragma once

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/php/walk.h"
#include "code/runtimes/table.h"

/* Of nanoseconds: about 4 s. */
#define PHP_ERA_BITS 32

MAP(php_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct php_walk, 1);

static long php__take_step(__u32 index, struct php_walk **walk)
{
	return !php__step(*walk);
}

walk_inline struct sampled_stack *php__sample(const struct sampled_image *image,
					      const struct sampled_thread *thread)
{
	struct php_walk *walk = bpf_map_lookup_elem(&php_walks, &(__u32){ 0 });

	if (!walk)
		return NULL;
	walk->note.head.runtime = php_row;
	walk->era = bpf_ktime_get_ns() >> PHP_ERA_BITS;
	/* r14 and r15, or x27 and x28. */
	walk->live_frame = kernel_word(thread->registers + (thread->is_x86_64 ? 1 : 27));
	walk->live_opline = kernel_word(thread->registers + (thread->is_x86_64 ? 0 : 28));
	php__begin(walk, image, thread->sp);
	bpf_loop(PHP_MAX_STEPS, php__take_step, &walk, 0);
	walk__end(&walk->stack, walk->next);
	return &walk->stack;
}
