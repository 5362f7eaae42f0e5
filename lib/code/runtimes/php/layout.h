/* SPDX-License-Identifier: GPL-2.0-only */
/* Where PHP keeps what we read, which is the same on x86-64 and arm64. */
#pragma once

#include "code/runtimes/walk.h"

/* What differs between versions: places in executor_globals, and offsets in a zend_op_array. */
struct php_layout {
	__u64 current_frame, bailout;
	__u8 nr_opcodes, opcodes, file, first_line;
};

_Static_assert(sizeof(struct php_layout) <= SAMPLED_LAYOUT_WORDS * sizeof(__u64),
	       "the layout must fit a sampled_image");

/* The start of a zend_execute_data. */
struct php_frame {
	__u64 opline; /* as of its last call */
	__u64 unused[2];
	__u64 function;
	__u64 object;
	__u32 call_info, nr_arguments;
	__u64 caller;
};

#define PHP_CALLED_FROM_C (1 << 17)
#define PHP_IN_GENERATOR (1 << 24)

/* The start of a zend_function. */
struct php_function {
	__u8 type;
	__u32 flags;
	__u64 name, class;
};

#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_TRAMPOLINE (1 << 18)
#define PHP_CLOSURE (1 << 22)
#define PHP_FAKE_CLOSURE (1 << 23) /* of a named function, as in strlen(...) */

/* The start of a zend_string, which its bytes follow. */
struct php_string {
	__u32 references, type;
	__u64 hash, size;
};

#define PHP_TYPE_MASK 15
#define PHP_STRING 6
#define PHP_ARRAY 7
/* Made before the workers were forked, or in opcache's memory: the same in all of them. */
#define PHP_PERMANENT_STRING (PHP_STRING | 1 << 6 | 1 << 8)

#define PHP_CLASS_NAME 8
#define PHP_OPLINE_SIZE 32
#define PHP_OPLINE_LINE 24
#define PHP_GENERATOR_FRAME 56
#define PHP_GENERATOR_DELEGATE 152 /* the generator that it yields from */
#define PHP_GENERATOR_PLACEHOLDER 184

struct php_text {
	__u64 unread; /* the string's address, if its page was not mapped */
	struct walk_text read;
};

/* A function has a name, or is a closure, or else is the top level of its file. */
struct php_note {
	struct sampled_note head;
	__u64 salt; /* tells the processes that share this one's memory */
	__u32 closure_line;
	__u16 has_class, has_file; /* or else that text is left over from another function */
	struct php_text name, class, file;
};
