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

#define WALK_TEXT_MAX 256

/* A name or a path, as the process holds it. */
struct walk_text {
	__u32 size;
	__u16 width; /* of a character: 1, 2 or 4 bytes; 0 if it could not be read */
	__u16 cut;
	union {
		char data[WALK_TEXT_MAX + 8];
		__u64 words[WALK_TEXT_MAX / 8 + 1];
	};
};

#ifndef __bpf__
/* The end of attach(): enters the layout, and makes a copy of the image its state. */
int walk__attach(void **state, struct sampled_image *image, const void *layout, size_t size);

#define WALK_PRINTED_MAX (WALK_TEXT_MAX + sizeof("..."))
/* Up to a NUL, with dots where it was cut. Returns out. */
char *walk_text__print(char out[WALK_PRINTED_MAX], const struct walk_text *text, bool kept_end);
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

/* Of one that is too long it keeps the end if so asked, and else the start. Gives its hash, or 0.
 */
walk_inline __u64 walk__text(struct walk_text *text, __u64 address, __u64 size, bool keep_end,
			     __u64 salt)
{
	__u64 kept = walk__limit(size, WALK_TEXT_MAX);

	text->size = text->width = text->cut = 0;
	if (!walk__read(address + (keep_end ? size - kept : 0), text->data, kept))
		return 0;
	text->size = kept;
	text->width = 1;
	text->cut = size != kept;
	return walk__hash(walk__mix(salt, size), text->words, kept, WALK_TEXT_MAX) | 1;
}

walk_inline struct sampled_frame *walk__frame_at(struct sampled_stack *stack, __u64 depth)
{
	return &stack->frames[walk__limit(depth, SAMPLED_MAX_FRAMES - 1)];
}

/* A walk that has frames left and has not given up has run out of room, or of steps. */
walk_inline void walk__end(struct sampled_stack *stack, bool has_frames_left)
{
	if (has_frames_left && !stack->cut)
		stack->cut = SAMPLED_TOO_DEEP;
}
