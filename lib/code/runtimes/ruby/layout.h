/* SPDX-License-Identifier: GPL-2.0-only */
/* Where one Ruby process keeps what we read, and what we take from a method or a block. */
#pragma once

#include "code/runtimes/walk.h"

/* What differs between versions and builds. */
struct ruby_layout {
	__u64 ractors;		 /* the head of their list */
	__u64 names;		 /* where the array of all symbols' names is pointed at */
	__u64 loop_resume;	 /* where a longjmp to a tag of the interpreter's loop goes on */
	__s32 ractor_to_threads; /* from a ractor's link in that list to the head of its threads */
	__u32 singleton_flag;
	__u8 thread_context, context_stack, frame_size, body_lines, string_data;
	__u8 fills_frames_late;
	__u8 class_name, class_attached; /* 0 before 3.3, which keeps them in tables */
};

_Static_assert(sizeof(struct ruby_layout) <= SAMPLED_LAYOUT_WORDS * sizeof(__u64),
	       "the layout must fit a sampled_image");

/*
 * A body's lines are a list of entries, and an index that tells at which word of its code each one
 * begins: by counts of 7 bits for the first words, and then by blocks with a bit for each word.
 */
#define RUBY_INDEX_COUNTED_WORDS 54
#define RUBY_INDEX_BLOCK_WORDS 512
#define RUBY_INDEX_BLOCKS 16
#define RUBY_ENTRIES_MAX 1536

struct ruby_index {
	__u64 counts[RUBY_INDEX_COUNTED_WORDS / 9];
	struct {
		__u64 ranks[2];
		__u64 bits[RUBY_INDEX_BLOCK_WORDS / 64];
	} blocks[RUBY_INDEX_BLOCKS];
};

struct ruby_entry {
	__s32 line;
	__u32 node, events;
};

struct ruby_note {
	struct sampled_note head;
	__u32 code_words;
	__u16 index_size;
	__u8 is_singleton; /* the method is one of the owner itself, and not of its instances */
	struct walk_text owner, label, file;
	union { /* the index, and then entries up to the note's end */
		__u8 lines[sizeof(struct ruby_index) +
			   RUBY_ENTRIES_MAX * sizeof(struct ruby_entry)];
		__u64 line_words[sizeof(struct ruby_index) / 8];
	};
};
