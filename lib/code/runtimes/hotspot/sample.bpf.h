/* SPDX-License-Identifier: GPL-2.0-only */
/* Java's part of the BPF program, which only virtual threads need. */
#pragma once

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/hotspot/walk.h"

#define JAVA_THREAD_SLOTS 4096
/* r15, by its word in pt_regs. Only generated code keeps its JavaThread there. */
#define JAVA_THREAD_REGISTER 0

MAP(java_threads, BPF_MAP_TYPE_ARRAY, __u32, __u64, JAVA_THREAD_SLOTS);
MAP(parked_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct parked_walk, 1);

static long hotspot__copy_on(__u32 index, struct parked_walk **walk)
{
	return !parked__copy_on(*walk);
}

walk_inline struct sampled_stack *hotspot__sample(const struct sampled_image *image,
						  const struct sampled_thread *sampled)
{
	const struct parked_layout *layout = (const void *)image->layout;
	__u64 thread = kernel_word(sampled->registers + JAVA_THREAD_REGISTER);
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % JAVA_THREAD_SLOTS;
	struct parked_walk *walk = bpf_map_lookup_elem(&parked_walks, &(__u32){ 0 });
	__u64 *remembered = bpf_map_lookup_elem(&java_threads, &slot);

	if (!walk || !remembered)
		return NULL;
	if (parked__is_thread(layout, thread, sampled->sp))
		*remembered = thread;
	else if (!(thread = *remembered) || !parked__is_thread(layout, thread, sampled->sp))
		return NULL;
	walk->layout = *layout;
	parked__begin(walk, thread);
	bpf_loop(PARKED_MAX_STEPS, hotspot__copy_on, &(struct parked_walk *){ walk }, 0);
	walk->stack.depth = walk__limit(walk->nr_words, PARKED_MAX_WORDS);
	return &walk->stack;
}
