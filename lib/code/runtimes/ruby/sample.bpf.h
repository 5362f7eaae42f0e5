/* SPDX-License-Identifier: GPL-2.0-only */
/* Ruby's part of the BPF program. */
#pragma once

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/ruby/walk.h"
#include "code/runtimes/table.h"

#define RUBY_THREAD_SLOTS 4096
#define RUBY_KEY_SLOTS 8192
/*
 * The YJIT of 3.1, which is for x86-64 alone, pushes a frame first and fills it in afterwards. That
 * takes the code from 14 to 54 bytes after the start of the store of its flags.
 */
#define RUBY_STORE_OF_FLAGS 0xf840c748
#define RUBY_FILLING_FROM 14
#define RUBY_FILLING_TO 54

/* CPUs may race on a slot, so its check covers the key as well. */
struct ruby_slot {
	__u64 key, check;
};

MAP(ruby_keys, BPF_MAP_TYPE_ARRAY, __u32, struct ruby_slot, RUBY_KEY_SLOTS);
/* By a native thread's id, the Ruby thread that it ran last. */
MAP(ruby_threads, BPF_MAP_TYPE_ARRAY, __u32, __u64, RUBY_THREAD_SLOTS);
MAP(ruby_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct ruby_walk, 1);

struct ruby_loop {
	struct ruby_walk *walk;
};

/* Forked workers put different things at the same addresses. */
walk_inline struct ruby_slot *ruby__slot(__u64 *mark)
{
	*mark = walk__mix(*mark, bpf_get_current_pid_tgid() >> 32);
	return bpf_map_lookup_elem(&ruby_keys, &(__u32){ *mark % RUBY_KEY_SLOTS });
}

walk_inline __u64 ruby__recall(__u64 mark)
{
	const volatile struct ruby_slot *slot = ruby__slot(&mark);
	__u64 key = slot ? slot->key : 0;

	return slot && slot->check == (mark ^ key) ? key : 0;
}

walk_inline void ruby__remember(__u64 mark, __u64 key)
{
	struct ruby_slot *slot = ruby__slot(&mark);

	if (slot)
		*slot = (struct ruby_slot){ key, mark ^ key };
}

static long ruby__search_on(__u32 index, struct ruby_loop *loop)
{
	return !ruby__search(loop->walk);
}

static long ruby__take_scope(__u32 index, struct ruby_loop *loop)
{
	return !ruby__next_scope(loop->walk);
}

walk_inline void ruby__climb_scopes(struct ruby_walk *walk)
{
	bpf_loop(RUBY_MAX_NESTING, ruby__take_scope, &(struct ruby_loop){ walk }, 0);
}

static long ruby__take_frame(__u32 index, struct ruby_loop *loop)
{
	return !ruby__next_frame(loop->walk);
}

static long ruby__take_tag(__u32 index, struct ruby_loop *loop)
{
	return !ruby__next_tag(loop->walk);
}

static long ruby__give_anchor(__u32 index, struct ruby_loop *loop)
{
	ruby__anchor(loop->walk, index);
	return 0;
}

walk_inline bool ruby__is_filling_frame(struct ruby_walk *walk, __u64 pc)
{
	__u8 *code = (__u8 *)walk->words;
	__u32 last = 0;

	if (!walk__read(pc - RUBY_FILLING_TO, code, RUBY_FILLING_TO))
		return false;
	for (__u32 i = 0; i < RUBY_FILLING_TO - RUBY_FILLING_FROM + sizeof(last); i++) {
		last = last >> 8 | (__u32)code[i] << 24;
		if (last == RUBY_STORE_OF_FLAGS)
			return true;
	}
	return false;
}

walk_inline struct sampled_stack *ruby__sample(const struct sampled_image *image,
					       const struct sampled_thread *thread)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % RUBY_THREAD_SLOTS;
	struct ruby_loop loop = { bpf_map_lookup_elem(&ruby_walks, &(__u32){ 0 }) };
	__u64 *remembered = bpf_map_lookup_elem(&ruby_threads, &slot);

	if (!loop.walk || !remembered)
		return NULL;
	loop.walk->reader.note.head.runtime = ruby_row;
	ruby__begin(loop.walk, image, thread->sp);
	if (!ruby__try_thread(loop.walk, *remembered)) {
		bpf_loop(RUBY_MAX_SEARCH, ruby__search_on, &loop, 0);
		if (!loop.walk->tag)
			return NULL;
		*remembered = loop.walk->thread;
	}
	if (loop.walk->reader.layout.fills_frames_late &&
	    ruby__is_filling_frame(loop.walk, thread->pc))
		loop.walk->frame += loop.walk->reader.layout.frame_size;
	bpf_loop(RUBY_MAX_STEPS, ruby__take_frame, &loop, 0);
	bpf_loop(RUBY_MAX_TAGS, ruby__take_tag, &loop, 0);
	bpf_loop(loop.walk->stack.depth, ruby__give_anchor, &loop, 0);
	return &loop.walk->stack;
}
