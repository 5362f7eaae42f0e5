/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Walks a thread's Ruby frames, one bounded step at a time: finds the fiber whose native stack the
 * thread is on, takes its control frames, and ties them to that stack by its tags.
 */
#pragma once

#include "code/runtimes/ruby/objects.h"

/* A ractor takes a step of the search, and so does a thread. */
#define RUBY_MAX_SEARCH 16384
/* Frames that are not shown take steps too. */
#define RUBY_MAX_STEPS (2 * SAMPLED_MAX_FRAMES)
#define RUBY_MAX_TAGS (4 * SAMPLED_MAX_FRAMES)
#define RUBY_MAX_LOOPS (SAMPLED_MAX_FRAMES + 1)
/* Of blocks within blocks, on the way to their method. */
#define RUBY_MAX_NESTING 16
/* A position past every line. */
#define RUBY_NOWHERE 0x7fffffff
/* The first thread's stack may have no limit. */
#define RUBY_MAX_NATIVE_STACK (1 << 30)

/* An execution context: each fiber has one, and its thread points at the one that it runs. */
enum {
	RUBY_CONTEXT_FRAMES,
	RUBY_CONTEXT_FRAMES_WORDS,
	RUBY_CONTEXT_FRAME,
	RUBY_CONTEXT_TAG,
	RUBY_CONTEXT_THREAD = 6,
	RUBY_CONTEXT_WORDS = 32,
	/* From layout.context_stack. */
	RUBY_STACK_TOP = 0,
	RUBY_STACK_SIZE = 2,
};

enum {
	RUBY_FRAME_PC,
	RUBY_FRAME_CODE = 2,
	RUBY_FRAME_SCOPE = 4,
	RUBY_FRAME_WORDS,
};

/* A scope's address is that of the last of these. */
enum {
	RUBY_SCOPE_METHOD,
	RUBY_SCOPE_OUTER,
	RUBY_SCOPE_FLAGS,
	RUBY_SCOPE_WORDS,
};

#define RUBY_SCOPE_IS_OUTERMOST 0x2
#define RUBY_FRAME_HAS_OWN_LOOP 0x20
#define RUBY_FRAME_KIND_MASK 0x7fff0001
#define RUBY_FRAME_OF_C 0x55550001
#define RUBY_FRAME_OF_C_BLOCK 0x66660001
#define RUBY_FRAME_DUMMY 0x79990001

/* A tag lies on the native stack, in each function that catches exceptions, as the loop does. */
enum {
	RUBY_TAG_VALUE = 1,
	RUBY_TAG_RESUME = 3,
	RUBY_TAG_OUTER = 7,
	RUBY_TAG_WORDS,
};

struct ruby_walk {
	__u64 sp;
	__u64 ractor, threads, thread; /* the places of the search in the two lists */
	__u64 frame, frames_end, tag, last_tag;
	__u64 class;			       /* of the method of the frame at hand */
	__u64 last_code, last_class, last_key; /* recursion saves reads */
	__u32 is_in_core;		       /* the last frame is of one of Ruby's C functions */
	__u32 nr_entries, nr_loops;
	__u64 context[RUBY_CONTEXT_WORDS], scope[RUBY_SCOPE_WORDS];
	__u64 words[RUBY_TAG_WORDS];	 /* of a frame or a tag, as the program's stack is small */
	__u64 loops[RUBY_MAX_LOOPS + 1]; /* the tags of the loop's frames, the innermost first */
	struct sampled_stack stack;
	struct ruby_reader reader;
};

walk_inline void ruby__begin(struct ruby_walk *walk, const struct sampled_image *image, __u64 sp)
{
	struct ruby_reader *reader = &walk->reader;

	__builtin_memcpy(&reader->layout, image->layout, sizeof(reader->layout));
	reader->salt = image->salt;
	reader->last_class = reader->last_class_hash = reader->last_path = reader->last_path_hash =
		0;
	reader->note.owner.size = reader->note.file.size = 0;
	walk->sp = sp;
	walk->ractor = reader->layout.ractors;
	walk->threads = walk->thread = walk->frame = walk->frames_end = walk->tag = 0;
	walk->last_code = walk->is_in_core = walk->nr_entries = walk->nr_loops = 0;
	walk->stack.code = image->code;
	walk->stack.depth = walk->stack.cut = 0;
	walk->stack.same_id = true;
}

walk_inline __u64 ruby__stack_word(const struct ruby_walk *walk, __u32 word)
{
	return walk->context[(walk->reader.layout.context_stack / 8 + word) % RUBY_CONTEXT_WORDS];
}

/* Neither a thread's id nor the lock would do: threads share native ones, and run C without it. */
walk_inline bool ruby__try_thread(struct ruby_walk *walk, __u64 thread)
{
	__u64 *context = walk->context, top, tag;

	if (!walk__read(walk__word(thread + walk->reader.layout.thread_context), context,
			sizeof(walk->context)))
		return false;
	top = ruby__stack_word(walk, RUBY_STACK_TOP);
	tag = context[RUBY_CONTEXT_TAG];
	if (context[RUBY_CONTEXT_THREAD] != thread || tag < walk->sp || tag >= top ||
	    top - walk->sp >
		    walk__limit(ruby__stack_word(walk, RUBY_STACK_SIZE), RUBY_MAX_NATIVE_STACK))
		return false;
	walk->stack.witness = walk->tag = tag;
	walk->frame = context[RUBY_CONTEXT_FRAME];
	walk->frames_end = context[RUBY_CONTEXT_FRAMES] + context[RUBY_CONTEXT_FRAMES_WORDS] * 8;
	return true;
}

/* One step through two circular lists. False at the end, where walk->tag is 0 if none is ours. */
walk_inline bool ruby__search(struct ruby_walk *walk)
{
	const struct ruby_layout *layout = &walk->reader.layout;

	walk->thread = walk__word(walk->thread);
	if (walk->thread && walk->thread != walk->threads)
		return !ruby__try_thread(walk, walk->thread);
	walk->ractor = walk__word(walk->ractor);
	walk->thread = walk->threads = walk->ractor + layout->ractor_to_threads;
	return walk->ractor && walk->ractor != layout->ractors;
}

walk_inline bool ruby__load_scope(struct ruby_walk *walk, __u64 address)
{
	return walk__read(address - RUBY_SCOPE_FLAGS * 8, walk->scope, sizeof(walk->scope));
}

/* One step from a block's scope towards its method's. False at the end, with the class if any. */
walk_inline bool ruby__next_scope(struct ruby_walk *walk)
{
	struct ruby_reader *reader = &walk->reader;
	__u64 flags;

	if (!(walk->scope[RUBY_SCOPE_FLAGS] & RUBY_SCOPE_IS_OUTERMOST))
		return ruby__load_scope(walk, walk->scope[RUBY_SCOPE_OUTER] & ~3ULL);
	flags = ruby__load(reader, walk->scope[RUBY_SCOPE_METHOD]);
	if ((flags & RUBY_KIND_MASK) == RUBY_SPECIAL_VARIABLES)
		flags = ruby__load(reader, reader->object[RUBY_SPECIAL_VARIABLES_METHOD]);
	if ((flags & RUBY_KIND_MASK) == RUBY_METHOD)
		walk->class = reader->object[RUBY_METHOD_CLASS];
	return false;
}

#ifdef __bpf__
walk_inline void ruby__climb_scopes(struct ruby_walk *walk);
#else
walk_inline void ruby__climb_scopes(struct ruby_walk *walk)
{
	for (size_t i = 0; i < RUBY_MAX_NESTING && ruby__next_scope(walk); i++)
		;
}
#endif

/* Of the method that was loaded last. It is given an empty body. Returns its address, or 0. */
walk_inline __u64 ruby__load_c_function(struct ruby_reader *reader)
{
	__u64 *definition = reader->object;

	if (!walk__read(reader->object[RUBY_METHOD_DEFINITION], definition, sizeof(reader->object)))
		return 0;
	__builtin_memset(reader->body, 0, sizeof(reader->body));
	reader->id = definition[RUBY_DEFINITION_ID];
	return reader->body[RUBY_BODY_CODE] = definition[RUBY_DEFINITION_FUNCTION];
}

walk_inline bool ruby__load_body(struct ruby_reader *reader, __u64 code)
{
	reader->id = 0;
	return (ruby__load(reader, code) & RUBY_KIND_MASK) == RUBY_CODE &&
	       walk__read(reader->object[RUBY_CODE_BODY], reader->body, sizeof(reader->body));
}

/* The innermost frame may be half made, and is then not yet running. */
walk_inline bool ruby__give_up(struct ruby_walk *walk)
{
	if (walk->stack.depth)
		walk->stack.cut = SAMPLED_UNREAD;
	return !walk->stack.depth;
}

/* Takes one frame. False at the end. */
walk_inline bool ruby__next_frame(struct ruby_walk *walk)
{
	struct ruby_reader *reader = &walk->reader;
	__u64 *words = walk->words, depth = walk->stack.depth, flags, kind, function = 0, at;
	struct sampled_frame *frame = walk__frame_at(&walk->stack, depth);

	if (walk->frame >= walk->frames_end || depth >= SAMPLED_MAX_FRAMES ||
	    !walk__read(walk->frame, words, RUBY_FRAME_WORDS * 8))
		return false;
	walk->frame += reader->layout.frame_size;
	if (!ruby__load_scope(walk, words[RUBY_FRAME_SCOPE]))
		return ruby__give_up(walk);
	flags = walk->scope[RUBY_SCOPE_FLAGS];
	kind = flags & RUBY_FRAME_KIND_MASK;
	if (kind == RUBY_FRAME_DUMMY || kind == RUBY_FRAME_OF_C_BLOCK)
		return true;
	walk->class = 0;
	if (kind == RUBY_FRAME_OF_C || reader->layout.class_name)
		ruby__climb_scopes(walk);
	if (kind == RUBY_FRAME_OF_C) {
		function = walk->class ? ruby__load_c_function(reader) : 0;
		if (!function)
			return ruby__give_up(walk);
		words[RUBY_FRAME_CODE] = 0;
	} else if (!words[RUBY_FRAME_CODE]) {
		/* Such a frame lies under an extension that is being loaded. */
		return true;
	}
	if (function || words[RUBY_FRAME_CODE] != walk->last_code ||
	    walk->class != walk->last_class) {
		if (!function && !ruby__load_body(reader, words[RUBY_FRAME_CODE]))
			return ruby__give_up(walk);
		walk->last_key = ruby__key(reader, walk->class);
		walk->last_code = words[RUBY_FRAME_CODE];
		walk->last_class = walk->class;
	}

	/* It points past the instruction that runs. YJIT may not have set it yet. */
	at = (words[RUBY_FRAME_PC] - reader->body[RUBY_BODY_CODE]) / 8;
	frame->position = at > reader->note.code_words ? RUBY_NOWHERE : at - !!at;
	frame->key = walk->last_key;
	frame->anchor = ANCHOR_AS_CALLER;
	if (flags & RUBY_FRAME_HAS_OWN_LOOP) {
		frame->anchor = ANCHOR_NEXT_LOOP;
		walk->nr_entries++;
	}
	/* An extension's native frames lie between it and one of Ruby's own that it has called. */
	if (function && !code_range__has(&walk->stack.code.own, function) && walk->is_in_core)
		walk__frame_at(&walk->stack, depth - 1)->anchor = ANCHOR_NEXT_OWN;
	walk->is_in_core = code_range__has(&walk->stack.code.own, function);
	walk->stack.depth = depth + 1;
	return true;
}

/* Takes one tag. False at the end. */
walk_inline bool ruby__next_tag(struct ruby_walk *walk)
{
	__u64 *words = walk->words;

	walk__end(&walk->stack, walk->frame < walk->frames_end);
	if (walk->nr_loops > walk->nr_entries || !walk__read(walk->tag, words, sizeof(walk->words)))
		return false;
	if (words[RUBY_TAG_RESUME] == walk->reader.layout.loop_resume)
		walk->loops[walk__limit(walk->nr_loops++, RUBY_MAX_LOOPS)] = walk->tag;
	walk->last_tag = walk->tag;
	walk->tag = words[RUBY_TAG_OUTER];
	return walk->tag;
}

/*
 * Gives a frame that has a loop of its own that loop's tag, the outermost first: the innermost may
 * not have entered its loop yet, and a loop outlasts its frame for a moment.
 */
walk_inline void ruby__anchor(struct ruby_walk *walk, __u32 from_outermost)
{
	struct sampled_frame *frame =
		walk__frame_at(&walk->stack, walk->stack.depth - 1 - from_outermost);

	if (!from_outermost && walk->stack.cut && walk->nr_loops > walk->nr_entries)
		walk->nr_loops = walk->nr_entries;
	if (frame->anchor == ANCHOR_NEXT_LOOP)
		frame->anchor = walk->nr_loops ?
					walk->loops[walk__limit(--walk->nr_loops, RUBY_MAX_LOOPS)] :
					ANCHOR_AS_CALLER;
	/* A fiber or a thread may begin with a C function. */
	if (!from_outermost && frame->anchor == ANCHOR_AS_CALLER && !walk->stack.cut)
		frame->anchor = walk->last_tag;
}
