/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks PHP's frames, one bounded step at a time. */
#pragma once

#include "code/runtimes/php/layout.h"
#include "code/runtimes/walk.h"

/* A generator that delegates takes two steps, and some frames are of no function. */
#define PHP_MAX_STEPS (4 * SAMPLED_MAX_FRAMES)
/* About 2,000 callbacks within callbacks, and less than the stack of a thread or a fiber. */
#define PHP_MAX_NATIVE_STACK (1 << 20)

/* A text of the note, and where it came from. Most callers share their callee's class and file. */
struct php_last_text {
	__u64 address, hash;
};

struct php_walk {
	struct php_layout layout;
	__u64 era;
	__u64 live_frame, live_opline; /* the registers in which the VM keeps these, or 0 */
	__u64 callee, next;	       /* frames: the last that was added, and the next to read */
	__u64 generator;	       /* the next in a chain of "yield from" */
	__u64 nr_delegators;
	__u64 left_the_fiber;
	struct php_last_text class, file;
	struct php_frame frame;
	union {
		struct php_function function;
		__u64 words[256 / 8];
	};
	__u64 delegators[SAMPLED_MAX_FRAMES]; /* their frames, the outermost first */
	struct sampled_stack stack;
	struct php_note note;
};

/*
 * walk__text(), for a zend_string.
 * A worker has only those pages of opcache's memory that it has used, and the BPF program can fault
 * in no other. Then the address stands for the text, but only for an era, as opcache can restart.
 */
walk_inline __u64 php__text(const struct php_walk *walk, __u64 address, struct php_text *text,
			    bool keep_end)
{
	__u64 salt = walk->note.salt + keep_end, hash = 0;
	struct php_string string;

	if (walk__read(address, &string, sizeof(string))) {
		if ((string.type & PHP_TYPE_MASK) != PHP_STRING)
			return 0;
		hash = walk__text(&text->read, address + sizeof(string), string.size, keep_end,
				  salt);
	}
	text->unread = hash ? 0 : address;
	return text->unread ? walk__mix(walk__mix(salt, walk->era), address) : hash;
}

/* A field of the user function that was loaded last, with those after it in its word above it. */
walk_inline __u64 php__field(const struct php_walk *walk, __u8 offset)
{
	return walk->words[offset / 8] >> offset % 8 * 8;
}

/*
 * The key of the function that was loaded last, or 0. Without opcache, all code is freed after each
 * request and its addresses are reused, so it is a hash of the names, and those are sent at once.
 */
walk_inline __u64 php__key(struct php_walk *walk)
{
	const struct php_function *function = &walk->function;
	__u64 file = php__field(walk, walk->layout.file), key = walk->note.salt;
	struct php_note *note = &walk->note;

	note->has_file = function->type != PHP_INTERNAL_FUNCTION;
	/* A file that a method includes has that method's class. */
	note->has_class = function->class && function->name;
	note->name.unread = note->name.read.size = note->closure_line = 0;
	if ((function->flags & (PHP_CLOSURE | PHP_FAKE_CLOSURE)) == PHP_CLOSURE && note->has_file) {
		note->closure_line = php__field(walk, walk->layout.first_line);
	} else if (function->name) {
		key = php__text(walk, function->name, &note->name, false);
		if (!key)
			return 0;
	}
	if (note->has_class) {
		if (function->class != walk->class.address)
			walk->class.hash =
				php__text(walk, walk__word(function->class + PHP_CLASS_NAME),
					  &note->class, false);
		walk->class.address = function->class;
		if (!walk->class.hash)
			return 0;
		key = walk__mix(key, walk->class.hash);
	}
	if (note->has_file) {
		if (file != walk->file.address)
			walk->file.hash = php__text(walk, file, &note->file, true);
		walk->file.address = file;
		if (!walk->file.hash)
			return 0;
		key = walk__mix(key, walk->file.hash);
	}
	note->head.key = walk__mix(key, note->closure_line) | 1;
	if (!walk__is_note_sent(note->head.key))
		walk__send_note(&note->head, sizeof(*note));
	return note->head.key;
}

/* 0 unless it is one of the function's own, which it is not while an exception is thrown. */
walk_inline __u32 php__line(const struct php_walk *walk, __u64 opline)
{
	__u64 offset = opline - php__field(walk, walk->layout.opcodes);

	if (offset % PHP_OPLINE_SIZE ||
	    offset / PHP_OPLINE_SIZE >= (__u32)php__field(walk, walk->layout.nr_opcodes))
		return 0;
	return walk__word(opline + PHP_OPLINE_LINE);
}

/*
 * The frames are the process's, and an extension may have threads of its own. The thread that runs
 * PHP has the jmp_buf for fatal errors on its stack.
 */
walk_inline void php__begin(struct php_walk *walk, const struct sampled_image *image, __u64 sp)
{
	__builtin_memcpy(&walk->layout, image->layout, sizeof(walk->layout));
	walk->note.salt = image->salt;
	walk->callee = walk->generator = walk->nr_delegators = walk->left_the_fiber = 0;
	walk->class = walk->file = (struct php_last_text){ 0 };
	walk->stack.code = image->code;
	walk->stack.depth = walk->stack.cut = walk->stack.witness = 0;
	walk->stack.same_id = walk__word(walk->layout.bailout) - sp < PHP_MAX_NATIVE_STACK;
	walk->next = walk->stack.same_id ? walk__word(walk->layout.current_frame) : 0;
}

walk_inline bool php__give_up(struct php_walk *walk)
{
	walk->stack.cut = SAMPLED_UNREAD;
	return false;
}

/*
 * Between a generator and its consumer, one placeholder stands for all that yield from it. They are
 * linked from the outermost, up to the one that runs, which has its own frame and may be about
 * to yield from another.
 */
walk_inline void php__follow_delegation(struct php_walk *walk)
{
	__u64 frame = walk__word(walk->generator + PHP_GENERATOR_FRAME);

	walk->generator =
		frame == walk->callee ? 0 : walk__word(walk->generator + PHP_GENERATOR_DELEGATE);
	if (walk->generator)
		walk->delegators[walk->nr_delegators++ % SAMPLED_MAX_FRAMES] = frame;
}

/* For the frame and the function that were loaded last. */
walk_inline bool php__add_frame(struct php_walk *walk, __u64 address, bool is_delegator)
{
	bool is_user = walk->function.type != PHP_INTERNAL_FUNCTION;
	__u64 depth = walk->stack.depth, opline = walk->frame.opline;
	struct sampled_frame *frame = walk__frame_at(&walk->stack, depth);

	if (depth >= SAMPLED_MAX_FRAMES) {
		walk->next = address;
		return false;
	}
	if (is_user &&
	    ((walk->function.type != PHP_USER_FUNCTION && walk->function.type != PHP_EVAL_CODE) ||
	     !walk__read(walk->frame.function, walk->words,
			 (__u8)(walk->layout.first_line + sizeof(__u64)))))
		return php__give_up(walk);
	/* The innermost has run on since it saved its opline. */
	if (!depth)
		opline = walk->live_frame == address ? walk->live_opline : 0;
	frame->key = php__key(walk);
	/* Some versions leave a delegator at the instruction after its "yield from". */
	frame->position = is_user && !is_delegator ? php__line(walk, opline) : 0;
	frame->anchor = walk->left_the_fiber ? ANCHOR_OTHER_STACK :
			is_user && !is_delegator && walk->frame.call_info & PHP_CALLED_FROM_C ?
					       ANCHOR_NEXT_LOOP :
					       ANCHOR_AS_CALLER;
	walk->stack.depth = depth + 1;
	walk->callee = address;
	return true;
}

/* False at the end, where walk->next is 0 unless the stack is cut. */
walk_inline bool php__step(struct php_walk *walk)
{
	bool is_delegator = walk->nr_delegators;
	__u64 address = walk->next;

	if (walk->generator) {
		php__follow_delegation(walk);
		return true;
	}
	if (is_delegator)
		address = walk->delegators[--walk->nr_delegators % SAMPLED_MAX_FRAMES];
	else if (!address) /* A generator is current a moment before it has its caller. */
		return walk->stack.depth && walk->frame.call_info & PHP_IN_GENERATOR &&
		       php__give_up(walk);
	if (!walk__read(address, &walk->frame, sizeof(walk->frame)))
		return php__give_up(walk);
	if (!is_delegator)
		walk->next = walk->frame.caller;
	if (!walk->frame.function) {
		if (walk->frame.object + PHP_GENERATOR_PLACEHOLDER == address)
			walk->generator = walk->frame.object;
		return true;
	}
	if (!walk__read(walk->frame.function, &walk->function, sizeof(walk->function)))
		return php__give_up(walk);
	/* A fiber begins with such a frame. So does a missing constructor, but it calls nothing. */
	if (walk->function.type == PHP_INTERNAL_FUNCTION && !walk->function.name) {
		walk->left_the_fiber = walk->stack.depth;
		return true;
	}
	/* It has the name that __call() is about to be asked for. */
	if (walk->function.flags & PHP_TRAMPOLINE)
		return true;
	return php__add_frame(walk, address, is_delegator);
}
