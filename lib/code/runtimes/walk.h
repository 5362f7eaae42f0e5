/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For the walk of a sampled runtime's frames. The BPF program compiles it for a thread that is
 * sampled and the inspector for one that is blocked, so it is written for the verifier: no loops
 * over the process's data, and a mask or a bound on every index.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "code/runtimes/sampled.h"

#define walk_inline static inline __attribute__((always_inline))

#ifdef __bpf__
#define walk_primitive walk_inline /* bpf/maps.h defines them */
#else
#define walk_primitive /* walk.c does */
struct memory;
struct runtime;
/* Chooses the process that is read. */
void walk__use(const struct runtime *runtime, struct memory *memory);
#endif

/* False unless all of it was read. */
walk_primitive bool walk__read(__u64 address, void *data, __u32 size);
walk_primitive bool walk__is_note_sent(__u64 key);
/* To the learn() of its runtime. The caller fills in all but the type. */
walk_primitive void walk__send_note(struct sampled_note *note, __u32 size);

/* 0 if it cannot be read. */
walk_inline __u64 walk__word(__u64 address)
{
	__u64 word = 0;

	return walk__read(address, &word, sizeof(word)) ? word : 0;
}

/* The barrier keeps the compiler from checking one copy of the size and passing on another. */
walk_inline __u64 walk__limit(__u64 size, __u64 limit)
{
	__asm__ volatile("" : "+r"(size));
	if (size > limit)
		size = limit;
	__asm__ volatile("" : "+r"(size));
	return size;
}

walk_inline __u64 walk__mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Mixes in size bytes, which is at most limit, and none of the stale ones after them. */
walk_inline __u64 walk__hash(__u64 hash, const __u64 *words, __u64 size, __u32 limit)
{
	__u64 whole = walk__limit(size / 8, limit / 8);

	hash = walk__mix(hash, size);
	hash = walk__mix(hash, words[whole] & ((1ULL << size % 8 * 8) - 1));
	for (__u32 i = 0; i < limit / 8 && i < whole; i++)
		hash = walk__mix(hash, words[i]);
	return hash;
}
