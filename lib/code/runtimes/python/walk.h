/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks a thread's Python frames, one bounded step at a time. */
#pragma once

#include "code/runtimes/python/layout.h"
#include "code/runtimes/walk.h"

/* A thread state takes a step of the search, and from 3.13 so do its frames up to a loop's. */
#define PYTHON_MAX_SEARCH 16384
/* No copy of a stack is longer, and only the copy can vouch for a state with another id. */
#define MAX_WITNESS_DISTANCE 65536
/* From 3.12 the entry frames take a step each as well. */
#define PYTHON_MAX_STEPS (2 * SAMPLED_MAX_FRAMES + 2)
/* How much of a line table goes into a key. */
#define KEY_LINES_SIZE 64
/* From this owner up, a frame lies on the C stack and marks where a loop was entered. */
#define OWNED_BY_C_STACK 3

struct python_walk {
	struct python_layout layout;
	__u64 salt;
	__u64 interpreter; /* the next one to search */
	__u64 next_thread;
	__u64 thread, thread_id;  /* the state that was loaded last */
	__u64 innermost, probe;	  /* its frames: the first, and the next that may be a loop's */
	__u64 sp, thread_pointer; /* of the thread that is read; the latter if it is sampled */
	__u32 nr_searched;
	__u32 other_ids; /* the search is in its second round */
	__u64 frame, cframe;
	__u64 last_code, last_key; /* recursion and a file's own calls save reads */
	__u64 last_file, last_file_hash;
	__u64 object[PYTHON_OBJECT_MAX / 8 + 1];
	struct sampled_stack stack;
	struct python_note note;
};

/* Whoever includes this defines it. */
static bool python__has_our_id(struct python_walk *walk);

walk_inline bool python__load(struct python_walk *walk, __u64 address, __u8 size)
{
	return address && walk__read(address, walk->object, size);
}

/* A field of the object that was loaded last, with those after it in its word above it. */
walk_inline __u64 python__field(const struct python_walk *walk, __u8 offset)
{
	return walk->object[offset / 8] >> offset % 8 * 8;
}

/* walk__text(), for a str. */
walk_inline __u64 python__text(struct python_walk *walk, __u64 address, struct walk_text *text,
			       bool keep_end)
{
	const struct python_layout *layout = &walk->layout;
	__u64 state, width, hash;

	text->size = text->width = text->cut = 0;
	if (!python__load(walk, address, layout->text_ascii_data))
		return 0;
	/* Three bits of width, then "compact" and "ascii". */
	state = python__field(walk, layout->text_state) >> layout->text_kind_shift % 32;
	width = state & 7;
	if (!(state & 8))
		return 0;
	hash = walk__text(
		text, address + (state & 16 ? layout->text_ascii_data : layout->text_data),
		python__field(walk, layout->text_length) * width, keep_end, walk->salt + width);
	text->width *= width;
	return hash;
}

/*
 * The key of the code object that was loaded last. Addresses are reused within microseconds, so it
 * is a hash of the contents; and those are sent at once, as the object may not outlive the sample.
 */
walk_inline __u64 python__key(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	__u64 name = python__field(walk, layout->code_name);
	__u64 file = python__field(walk, layout->code_file);
	__u64 lines = python__field(walk, layout->code_lines), key, size;
	struct python_note *note = &walk->note;

	note->first_line = python__field(walk, layout->code_first_line);
	key = python__text(walk, name, &note->name, false);
	if (!note->name.width)
		return 0;
	if (file != walk->last_file)
		walk->last_file_hash = python__text(walk, file, &note->file, true);
	walk->last_file = file;

	note->lines_size = walk__word(lines + layout->bytes_length);
	lines += layout->bytes_data;
	if (!walk__read(lines, note->lines, walk__limit(note->lines_size, KEY_LINES_SIZE)))
		note->lines_size = ~0ULL;
	else
		key = walk__hash(key, note->line_words,
				 walk__limit(note->lines_size, KEY_LINES_SIZE), KEY_LINES_SIZE);
	key = walk__mix(walk__mix(key, walk->last_file_hash), note->first_line);
	note->head.key = walk__mix(key, note->lines_size) | 1;

	if (!walk__is_note_sent(note->head.key)) {
		size = walk__limit(note->lines_size, PYTHON_LINES_MAX);
		if (!walk__read(lines, note->lines, size))
			size = 0;
		walk__send_note(&note->head, offsetof(struct python_note, lines) + size);
	}
	return note->head.key;
}

walk_inline void python__begin(struct python_walk *walk, const struct sampled_image *image,
			       __u64 sp)
{
	__builtin_memcpy(&walk->layout, image->layout, sizeof(walk->layout));
	walk->salt = image->salt;
	walk->sp = sp;
	walk->interpreter = walk__word(walk->layout.interpreters);
	walk->next_thread = walk->probe = walk->frame = walk->last_code = 0;
	walk->nr_searched = walk->other_ids = 0;
	walk->last_file = ~0ULL;
	walk->stack.code = image->code;
	walk->stack.depth = walk->stack.cut = 0;
	walk->note.minor = walk->layout.minor;
}

walk_inline bool python__load_thread(struct python_walk *walk, __u64 thread)
{
	if (!python__load(walk, thread, walk->layout.thread_size))
		return false;
	walk->thread = thread;
	walk->thread_id = python__field(walk, walk->layout.thread_id);
	walk->stack.same_id = python__has_our_id(walk);
	return true;
}

/*
 * A state has the id of the thread that made it, which may not be the one that runs it. So it is
 * taken only if its loop is on our stack. That ends at the id, but for a process's first thread.
 */
walk_inline bool python__take_if_on_stack(struct python_walk *walk, __u64 witness)
{
	__u64 end = !walk->stack.same_id       ? walk->sp + MAX_WITNESS_DISTANCE :
		    walk->sp < walk->thread_id ? walk->thread_id :
						 ~0ULL;

	if (witness < walk->sp || witness >= end)
		return false;
	walk->stack.witness = witness;
	walk->frame = walk->innermost;
	return true;
}

/* Looks at the state that was loaded last. True if that ends the search. */
walk_inline bool python__try_thread(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;

	walk->cframe = layout->thread_cframe ? python__field(walk, layout->thread_cframe) : 0;
	walk->innermost = layout->thread_frame ? python__field(walk, layout->thread_frame) :
						 walk__word(walk->cframe + layout->cframe_frame);
	if (!walk->innermost)
		return false;
	if (layout->thread_cframe)
		return python__take_if_on_stack(walk, walk->cframe);
	if (layout->minor > 9) {
		walk->probe = walk->innermost;
		return false;
	}
	/* 3.9 points at no stack, so of two running states with our id neither is sure. */
	walk->stack.witness = walk->frame = walk->frame ? 0 : walk->innermost;
	return !walk->frame;
}

/*
 * One step towards the state that this thread runs, among those with its id and then among the
 * rest. False at the end, where walk->frame is 0 if there is none.
 */
walk_inline bool python__search(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	__u64 probe = walk->probe, thread = walk->next_thread;

	walk->probe = 0;
	if (python__load(walk, probe, layout->frame_size)) {
		if ((__u8)python__field(walk, layout->frame_owner) >= OWNED_BY_C_STACK)
			return !python__take_if_on_stack(walk, probe);
		walk->probe = python__field(walk, layout->frame_previous);
	} else if (thread) {
		walk->next_thread = 0;
		walk->nr_searched++;
		if (!python__load_thread(walk, thread))
			return true;
		walk->next_thread = python__field(walk, layout->thread_next);
		return walk->stack.same_id == walk->other_ids || !python__try_thread(walk);
	} else if (walk->interpreter) {
		walk->next_thread = walk__word(walk->interpreter + layout->interpreter_threads);
		walk->interpreter = walk__word(walk->interpreter + layout->interpreter_next);
	} else {
		walk->interpreter = walk__word(layout->interpreters);
		return layout->minor > 9 && !walk->other_ids++;
	}
	return true;
}

walk_inline __u64 python__anchor(struct python_walk *walk, __u8 is_entry)
{
	__u64 anchor = walk->cframe;

	if (walk->layout.minor == 9)
		return ANCHOR_NEXT_LOOP;
	if (walk->layout.minor > 11 || (walk->layout.minor == 11 && !is_entry))
		return ANCHOR_AS_CALLER;
	walk->cframe = walk__word(anchor + walk->layout.cframe_previous);
	return anchor;
}

/* Before 3.11 a frame holds an offset, and since then a pointer into the instructions. */
walk_inline __s64 python__position(struct python_walk *walk, __u64 code, __u64 position, __u32 copy)
{
	const struct python_layout *layout = &walk->layout;

	if (layout->minor < 11)
		return (__s32)position;
	if (!layout->code_copies)
		return position - code - layout->code_instructions;
	/* The array begins with its length. */
	return position -
	       walk__word(walk__word(code + layout->code_copies) + (copy + 1ULL) * sizeof(__u64));
}

walk_inline bool python__give_up(struct python_walk *walk)
{
	walk->stack.cut = walk->frame ? SAMPLED_UNREAD : 0;
	return false;
}

/* Takes one frame. False at the end, where walk->frame is 0 unless the stack is cut. */
walk_inline bool python__next_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;
	__u64 depth = walk->stack.depth, code, position, previous;
	struct sampled_frame *frame;
	__u32 copy;
	__u8 owner;

	if (!python__load(walk, walk->frame, layout->frame_size))
		return python__give_up(walk);
	/* From 3.14 the low bits say how the reference is counted. */
	code = python__field(walk, layout->frame_code) & ~7ULL;
	position = python__field(walk, layout->frame_position);
	previous = python__field(walk, layout->frame_previous);
	copy = python__field(walk, layout->frame_copy);
	owner = python__field(walk, layout->frame_owner);

	if (layout->minor >= 12 && owner >= OWNED_BY_C_STACK) {
		frame = walk__frame_at(&walk->stack, depth - 1);
		if (frame->anchor == ANCHOR_AS_CALLER)
			frame->anchor = walk->frame;
	} else if (!code_range__has(&layout->shims, code)) {
		if (depth >= SAMPLED_MAX_FRAMES)
			return false;
		if (code != walk->last_code || !code) {
			if (!python__load(walk, code, layout->code_size) ||
			    python__field(walk, layout->object_type) != layout->code_type)
				return python__give_up(walk);
			walk->last_key = python__key(walk);
			walk->last_code = code;
		}
		frame = walk__frame_at(&walk->stack, depth);
		frame->key = walk->last_key;
		frame->position = python__position(walk, code, position, copy);
		frame->anchor = python__anchor(walk, owner);
		walk->stack.depth = depth + 1;
	}
	walk->frame = previous;
	return previous;
}
