/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Walks a thread's JavaScript frames, one bounded step at a time. They lie on the native stack,
 * linked by frame pointers. Where C code has broken that chain, the stack is searched for the next
 * record. That can find old frames, so the recorder keeps only those that its unwinder finds too.
 */
#pragma once

#include "code/runtimes/node/objects.h"

#define NODE_MAX_STEPS 16384
#define NODE_HINTS 1024
#define NODE_BLOCK_SIZE 512
#define NODE_MAX_FRAME_SIZE (1 << 20)
#define NODE_MAX_SEARCH (32 << 10)

/* V8's heap is made of pages of this size, each of which begins with its size or its flags. */
#define V8_PAGE_SIZE (256 << 10)
#define V8_MAX_PAGE_WORD (1ULL << 40)
/* A frame that is no function's has twice its type where the context would be. */
#define V8_ENTRY_MARKER 2
#define V8_CONSTRUCT_ENTRY_MARKER 4
#define V8_MAX_MARKER 128
/* Below the record of a call from C++: the frame at which JavaScript last called C++, or 0. */
#define V8_ENTRY_LAST_EXIT 64

/* The words about a frame pointer. */
struct v8_frame {
	__u64 offset, bytecode; /* if it is interpreted */
	__u64 nr_arguments, function, context;
	__u64 caller_fp, caller_pc;
};

struct node_walk {
	struct node_heap heap;
	__u64 sp, bytecode_register, offset_register;
	__u64 pc, fp;	/* of the next frame; pc is NODE_NO_PC if no record has led there */
	__u64 floor;	/* the next frame lies at or above this */
	__u64 searched; /* the search of the stack goes on from here */
	__u32 nr_searched, is_in_script;
	__u32 nr_frames; /* at least this many have been left */

	/* The frame at hand. */
	struct v8_frame frame;
	__u64 shared, identity; /* 0 unless it has a script's function */
	__u64 address;		/* whose Code is sought: that of pc, or of a leaf's caller */
	__u64 start;		/* the next that could be its start; 0 if none is sought */
	__u64 code;		/* once it is found */

	/* From walk to walk: how far before an address its code began. It is tried first. */
	struct node_hint {
		__u32 address, distance;
	} hints[NODE_HINTS];

	__u64 block_address, block[NODE_BLOCK_SIZE / 8];
	struct sampled_stack stack;
};

#define NODE_NO_PC 1

/* pc and fp are 0 if they are unknown. */
walk_inline void node__begin(struct node_walk *walk, const struct sampled_image *image, __u32 tid,
			     __u64 pc, __u64 sp, __u64 fp)
{
	node_heap__begin(&walk->heap, image, tid);
	walk->pc = pc;
	walk->fp = fp;
	walk->sp = walk->floor = walk->searched = sp;
	walk->nr_frames = walk->nr_searched = walk->is_in_script = 0;
	walk->start = 0;
	walk->block_address = ~0ULL;
	walk->stack.code = image->code;
	walk->stack.depth = walk->stack.cut = 0;
}

/* For searches, which would else make a call for each word. */
walk_inline bool node__load_word(struct node_walk *walk, __u64 address, __u64 *word)
{
	__u64 block = address & -NODE_BLOCK_SIZE;

	if (block != walk->block_address) {
		walk->block_address = block;
		if (!walk__read(block, walk->block, NODE_BLOCK_SIZE)) {
			walk->block_address = ~0ULL;
			return false;
		}
	}
	*word = walk->block[address / 8 % (NODE_BLOCK_SIZE / 8)];
	return true;
}

walk_inline void node__add_frame(struct node_walk *walk, __u64 key, __u64 object, __s64 position)
{
	__u64 depth = walk->stack.depth;
	struct sampled_frame *frame =
		&walk->stack.frames[walk__limit(depth, SAMPLED_MAX_FRAMES - 1)];

	if (depth >= SAMPLED_MAX_FRAMES) {
		walk->stack.cut = SAMPLED_TOO_DEEP;
		return;
	}
	frame->key = key;
	frame->anchor = anchor__of_record(walk->fp, walk->nr_frames ? walk->pc : 0);
	frame->position = position;
	frame->object = object;
	walk->stack.depth = depth + 1;
	walk->is_in_script = true;
}

walk_inline struct node_hint *node__hint(struct node_walk *walk)
{
	return &walk->hints[walk__mix(0, walk->address) % NODE_HINTS];
}

walk_inline bool node__try_code(struct node_walk *walk, __u64 word)
{
	walk->code =
		v8__is_object(word) && v8__field(word, V8_CODE_START) == walk->start ? word : 0;
	return walk->code;
}

/* Begins to look back for the start of the code at an address, if that is in one of V8's pages. */
walk_inline void node__seek_code(struct node_walk *walk, __u64 address)
{
	const struct node_hint *hint;

	walk->address = address;
	hint = node__hint(walk);
	walk->start = address - hint->distance;
	if (hint->address == (__u32)address &&
	    node__try_code(walk, walk__word(walk->start - walk->heap.layout.code_behind)))
		return;
	walk->start = walk->code = 0;
	if (!code_range__has(&walk->stack.code.own, address) &&
	    walk__word(address & -V8_PAGE_SIZE) - 1 < V8_MAX_PAGE_WORD)
		walk->start = address & -V8_CODE_ALIGNMENT;
}

/* True if the Code is that of the frame's own function. A leaf's may have no frame, yet or more. */
walk_inline bool node__take_code(struct node_walk *walk, __u64 code)
{
	__u32 kind = node_heap__code_kind(&walk->heap, code);
	bool may_be_other = !walk->identity || (!walk->nr_frames && walk->address == walk->pc);
	__u64 key = NODE_REGEXP_KEY, object = code, shared = 0;

	if (kind == walk->heap.layout.baseline_kind) {
		if (!walk->identity || v8__field(walk->shared, V8_SHARED_DATA) != code)
			return false;
		key = node_heap__key(&walk->heap, walk->identity, NODE_BASELINE);
		object = shared = walk->shared;
	} else if (kind > walk->heap.layout.baseline_kind) {
		key = node_heap__code_identity(&walk->heap, code, &shared);
		if (!key)
			return false;
		key = node_heap__key(&walk->heap, key, NODE_OPTIMIZED);
	} else if (kind != walk->heap.layout.regexp_kind) {
		return false;
	}
	if (shared == walk->shared || may_be_other)
		node__add_frame(walk, key, object, walk->address - walk->start);
	return shared == walk->shared;
}

/* A builtin with no frame, or a function in its prologue, has its return address on top. */
walk_inline bool node__seek_caller(struct node_walk *walk)
{
	__u64 top = walk__word(walk->sp);

	if (top == walk->fp)
		top = walk__word(walk->sp + 8);
	if (top - 1 == walk->pc || v8__type(top) != V8_NO_TYPE)
		return false;
	node__seek_code(walk, top - 1);
	return walk->start;
}

walk_inline void node__take_bytecode(struct node_walk *walk)
{
	const struct v8_frame *frame = &walk->frame;
	__u64 first = walk->heap.layout.bytecode_start - V8_TAG;
	__u64 offset = v8__integer(frame->offset) - first;
	bool is_known = walk->fp - offsetof(struct v8_frame, caller_fp) >= walk->sp &&
			!(__u32)frame->offset &&
			v8__has_type(frame->bytecode, walk->heap.layout.bytecode_type,
				     &walk->heap.bytecode_map);

	/* The frame has the offset of its last call. A handler may have a frame, and make none. */
	if (walk->nr_frames < 2 && walk->bytecode_register == frame->bytecode &&
	    walk->offset_register - first <
		    (__u32)v8__integer(v8__field(frame->bytecode, V8_ARRAY_LENGTH)))
		offset = walk->offset_register - first;
	else if (!walk->nr_frames)
		is_known = false;
	node__add_frame(walk,
			node_heap__key(&walk->heap, walk->identity,
				       is_known ? NODE_INTERPRETED : NODE_ANYWHERE),
			walk->shared, offset);
}

/* Goes on to the frame's caller, or past the C++ that has called it. False if there is none. */
walk_inline bool node__leave_frame(struct node_walk *walk)
{
	const struct v8_frame *frame = &walk->frame;
	bool is_entry = walk->is_in_script && (frame->context == V8_ENTRY_MARKER ||
					       frame->context == V8_CONSTRUCT_ENTRY_MARKER);

	if (walk->identity || code_range__has(&walk->stack.code.own, frame->caller_pc))
		walk->floor = walk->fp + 16;
	if (is_entry) {
		walk->fp = walk__word(walk->fp - V8_ENTRY_LAST_EXIT);
		walk->is_in_script = false;
	} else {
		walk->fp = frame->caller_fp > walk->fp ? frame->caller_fp : 0;
	}
	walk->pc = is_entry ? NODE_NO_PC : frame->caller_pc;
	walk->nr_frames++;
	return (walk->fp || !is_entry) && !walk->stack.cut;
}

/* False if it cannot be read. */
walk_inline bool node__enter_frame(struct node_walk *walk)
{
	struct v8_frame *frame = &walk->frame;

	if (walk->fp % 8 || walk->fp - walk->floor > NODE_MAX_FRAME_SIZE ||
	    !walk__read(walk->fp - offsetof(struct v8_frame, caller_fp), frame, sizeof(*frame)))
		return false;
	walk->shared = walk->identity = 0;
	/* What lies below the stack pointer is left over from other calls. */
	if (walk->fp - 16 >= walk->sp && v8__is_object(frame->context) &&
	    v8__is_object(frame->function)) {
		walk->shared = v8__field(frame->function, walk->heap.layout.function_shared);
		walk->identity = node_heap__function_identity(&walk->heap, walk->shared);
	}
	node__seek_code(walk, walk->pc - !!walk->nr_frames);
	return true;
}

/* Tries one place. start stays there if the Code is found. */
walk_inline void node__search_code(struct node_walk *walk)
{
	__u64 word;

	if (!(walk->start % V8_PAGE_SIZE) ||
	    !node__load_word(walk, walk->start - walk->heap.layout.code_behind, &word))
		walk->start = 0;
	else if (node__try_code(walk, word))
		*node__hint(walk) =
			(struct node_hint){ walk->address, walk->address - walk->start };
	else
		walk->start -= V8_CODE_ALIGNMENT;
}

/* Tries one word for a record of Node's own, or of a call from JavaScript. False at the end. */
walk_inline bool node__search_stack(struct node_walk *walk)
{
	__u64 at = walk->searched > walk->floor ? walk->searched : walk->floor, fp;

	walk->searched = at + 8;
	if (walk->nr_searched++ >= NODE_MAX_SEARCH / 8 || !node__load_word(walk, at, &fp))
		return false;
	walk->fp = 0;
	if (fp - walk->searched < NODE_MAX_FRAME_SIZE &&
	    (code_range__has(&walk->stack.code.own, walk__word(at + 8)) ||
	     walk__word(at - 8) - 1 < V8_MAX_MARKER))
		walk->fp = at;
	walk->pc = NODE_NO_PC;
	walk->nr_frames++;
	walk->is_in_script = false;
	return true;
}

/* False at the end. */
walk_inline bool node__step(struct node_walk *walk)
{
	bool is_taken;

	if (!walk->start && !node__enter_frame(walk))
		return node__search_stack(walk);
	if (walk->start && !walk->code) {
		node__search_code(walk);
		if (walk->start)
			return true;
	}
	is_taken = walk->code && node__take_code(walk, walk->code);
	walk->start = 0;
	if (!is_taken && walk->identity) {
		if (!walk->nr_frames && walk->address == walk->pc && node__seek_caller(walk))
			return true;
		node__take_bytecode(walk);
	}
	return node__leave_frame(walk);
}
