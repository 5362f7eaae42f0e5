/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Copies the frames that a running virtual thread still has on the heap. They are words: the
 * address of the ContinuationEntry; for each chunk, innermost first, a count and that many words;
 * and a count of 0 if no chunk is missing.
 */
#pragma once

#include "code/runtimes/walk.h"

#define PARKED_PIECE_WORDS 256
#define PARKED_MAX_STEPS 64
#define STACK_UNIT 4096
#define MAX_STACK_SIZE (1ULL << 31)
/* The saved fp and pc of a chunk's innermost frame lie below its sp. */
#define CHUNK_RECORD_WORDS 2
/* Generational ZGC shifts a reference by one more than the place of its bit among these. */
#define ZGC_REMAPPED_BITS 0xf000

/* Offsets, but for the last three. */
struct parked_layout {
	__u32 thread_stack_base, thread_stack_size, thread_last_sp, thread_entry;
	__u32 continuation_tail;
	__u32 chunk_parent, chunk_size, chunk_sp, chunk_bottom, chunk_stack;
	__u32 reference_form, narrow_shift;
	__u64 narrow_base;
};

_Static_assert(sizeof(struct parked_layout) <= SAMPLED_LAYOUT_WORDS * 8, "it must fit an image");

enum reference_form {
	REFERENCE_NARROW,
	REFERENCE_WIDE,
	REFERENCE_COLORED,
};

struct parked_walk {
	struct parked_layout layout;
	__u64 chunk;	  /* the next one */
	__u64 from, left; /* of the one at hand */
	__u64 nr_words;
	union {
		struct sampled_stack stack;
		struct {
			char head[offsetof(struct sampled_stack, frames)];
			__u64 words[PARKED_MAX_WORDS + PARKED_PIECE_WORDS];
		};
	};
};

walk_inline __u32 parked__u32(__u64 address)
{
	__u32 number = 0;

	return walk__read(address, &number, sizeof(number)) ? number : 0;
}

/* 1 if it cannot be read, which is no object but is not the end of a list either. */
walk_inline __u64 parked__reference(const struct parked_layout *layout, __u64 address)
{
	__u64 word = 0, bits;

	if (layout->reference_form == REFERENCE_NARROW ? !walk__read(address, &word, 4) :
							 !walk__read(address, &word, 8))
		return 1;
	if (layout->reference_form == REFERENCE_NARROW)
		return word ? layout->narrow_base + (word << layout->narrow_shift % 32) : 0;
	if (layout->reference_form == REFERENCE_WIDE)
		return word;
	bits = word & ZGC_REMAPPED_BITS;
	return word >> 16 ? word / (2 * (bits & -bits) ?: 1) : 0;
}

/* Whether this is the JavaThread on whose stack an address lies. */
walk_inline bool parked__is_thread(const struct parked_layout *layout, __u64 thread, __u64 sp)
{
	__u64 base = walk__word(thread + layout->thread_stack_base), size;

	if (base % STACK_UNIT || base - sp > MAX_STACK_SIZE)
		return false;
	size = walk__word(thread + layout->thread_stack_size);
	return !(size % STACK_UNIT) && size <= MAX_STACK_SIZE && base - sp < size;
}

/* While frames are being moved to or from the heap, the entry counts as the last Java frame. */
walk_inline void parked__begin(struct parked_walk *walk, __u64 thread)
{
	__u64 entry = walk__word(thread + walk->layout.thread_entry), continuation;

	walk->left = walk->nr_words = 0;
	if (!entry || !parked__is_thread(&walk->layout, thread, entry) ||
	    walk__word(thread + walk->layout.thread_last_sp) == entry)
		return;
	/* Where it is the third word, the second is an outer entry, of which there is none. */
	continuation = walk__word(entry + 8) ?: walk__word(entry + 16);
	walk->chunk =
		parked__reference(&walk->layout, continuation + walk->layout.continuation_tail);
	walk->words[0] = entry;
	walk->nr_words = walk->chunk ? 1 : 0;
}

walk_inline bool parked__next_chunk(struct parked_walk *walk, __u64 *count)
{
	const struct parked_layout *layout = &walk->layout;
	__u64 chunk = walk->chunk, sp, bottom;

	if (!chunk) {
		*count = 0;
		walk->nr_words = walk->nr_words > 1 ? walk->nr_words + 1 : 0;
		return false;
	}
	sp = parked__u32(chunk + layout->chunk_sp);
	bottom = parked__u32(chunk + layout->chunk_bottom);
	if (sp < CHUNK_RECORD_WORDS || bottom > parked__u32(chunk + layout->chunk_size))
		return false;
	walk->chunk = parked__reference(layout, chunk + layout->chunk_parent);
	if (sp < bottom) {
		walk->from = chunk + layout->chunk_stack + (sp - CHUNK_RECORD_WORDS) * 8;
		*count = walk->left = bottom - sp + CHUNK_RECORD_WORDS;
		walk->nr_words++;
	}
	return true;
}

/* False when there is no more to copy. */
walk_inline bool parked__copy_on(struct parked_walk *walk)
{
	__u64 *to = &walk->words[walk__limit(walk->nr_words, PARKED_MAX_WORDS)];
	__u64 count = walk__limit(walk->left, PARKED_PIECE_WORDS);

	if (!walk->nr_words || walk->nr_words >= PARKED_MAX_WORDS)
		return false;
	if (!count)
		return parked__next_chunk(walk, to);
	if (!walk__read(walk->from, to, count * 8))
		return false;
	walk->from += count * 8;
	walk->left -= count;
	walk->nr_words += count;
	return true;
}
