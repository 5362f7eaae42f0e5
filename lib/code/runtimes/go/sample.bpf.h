/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * While a goroutine is in C, this copies its stack. The first word is where the copy starts, and
 * the witness is asmcgocall's stack pointer on the system stack. There it has left two words: how
 * much of the goroutine's stack is in use, and the goroutine.
 */
#pragma once

#include "code/runtimes/bpf/maps.h"

/* Go's assembly and debuggers depend on these offsets, which no release has changed. */
#define GO_G_STACK_END 8
#define GO_G_THREAD 48
#define GO_G_SAVED_SP 56
/* The running g is one of these thread-local words. A library's may follow those of libc. */
#define GO_TLS_WORDS 256

struct goroutine_copy {
	char head[offsetof(struct sampled_stack, frames)];
	__u64 start, words[PARKED_MAX_WORDS - 1];
};

struct system_search {
	__u64 thread_pointer, offset;
};

MAP(goroutine_copies, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct goroutine_copy, 1);

/* The first word of a thread is the g of its system stack. */
walk_inline bool go__is_system(__u64 g)
{
	__u64 thread = g ? walk__word(g + GO_G_THREAD) : 0;

	return thread && walk__word(thread) == g && walk__word(g) < walk__word(g + GO_G_STACK_END);
}

walk_inline bool go__runs_with(__u64 g, __u64 system)
{
	return g != system && walk__word(g + GO_G_THREAD) == walk__word(system + GO_G_THREAD);
}

static long go__find_system(__u32 index, struct system_search *search)
{
	search->offset = (index + 1) * sizeof(__u64);
	return go__is_system(walk__word(search->thread_pointer - search->offset));
}

/* Offsets are tried until one is seen to lead to a goroutine, and the image then keeps that. */
walk_inline struct sampled_stack *go__sample(const struct sampled_image *image,
					     const struct sampled_thread *sampled)
{
	struct goroutine_copy *copy = bpf_map_lookup_elem(&goroutine_copies, &(__u32){ 0 });
	struct system_search search = { sampled->thread_pointer, image->layout[0] };
	struct sampled_stack *stack = (struct sampled_stack *)copy;
	__u64 system, left_at, size, g;

	if (!copy || !sampled->is_x86_64)
		return NULL;
	if (!search.offset)
		bpf_loop(GO_TLS_WORDS, go__find_system, &search, 0);
	system = walk__word(search.thread_pointer - search.offset);
	if (!go__is_system(system))
		return NULL;
	left_at = (walk__word(system + GO_G_SAVED_SP) & ~15ULL) - 16;
	stack->witness = left_at;
	/* In older releases the two words are one lower, with five more below them. */
	if (go__runs_with(walk__word(left_at), system)) {
		left_at -= sizeof(__u64);
		stack->witness -= 6 * sizeof(__u64);
	}
	g = walk__word(left_at + sizeof(__u64));
	if (!go__runs_with(g, system))
		return NULL;
	((struct sampled_image *)image)->layout[0] = search.offset;
	size = walk__word(left_at);
	copy->start = walk__word(g + GO_G_STACK_END) - size;
	size = walk__limit(size, sizeof(copy->words));
	stack->depth = 1 + size / sizeof(__u64);
	return walk__read(copy->start, copy->words, size) ? stack : NULL;
}
