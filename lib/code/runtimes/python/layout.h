/* SPDX-License-Identifier: GPL-2.0-only */
/* Where one CPython process keeps what we read, and what we take from a code object. */
#pragma once

#include "code/runtimes/walk.h"

/* Every offset and size of a layout is below this, but for interpreter_*. */
#define PYTHON_OBJECT_MAX 256
#define PYTHON_LINES_MAX 8192

struct python_layout {
	__u64 interpreters; /* the address of the list's head */
	__u64 code_type;    /* PyCode_Type */
	struct code_range
		shims; /* code objects here are the interpreter's own, and in no traceback */
	__u32 minor;   /* as in 3.minor */
	__u32 interpreter_next, interpreter_threads;
	__u8 object_type;
	__u8 thread_size, thread_previous, thread_next, thread_id;
	__u8 thread_frame;  /* unless the cframe holds it */
	__u8 thread_cframe; /* 3.10 to 3.12: a list through the C stack, one for each loop */
	__u8 cframe_frame, cframe_previous;
	__u8 frame_size, frame_previous, frame_code, frame_position;
	__u8 frame_owner; /* 3.11: is_entry */
	__u8 code_size, code_name, code_file, code_lines, code_first_line, code_instructions;
	__u8 code_copies,
		frame_copy; /* 3.14 without the GIL: each thread has its own instructions */
	__u8 bytes_length, bytes_data;
	__u8 text_length, text_state, text_kind_shift, text_ascii_data, text_data;
};

_Static_assert(sizeof(struct python_layout) <= SAMPLED_LAYOUT_WORDS * sizeof(__u64),
	       "the layout must fit a sampled_image");

struct python_note {
	struct sampled_note head;
	__u32 minor;
	__u32 first_line;
	__u64 lines_size; /* in the process: the note ends after PYTHON_LINES_MAX of them */
	struct walk_text name, file;
	union {
		__u8 lines[PYTHON_LINES_MAX + 8];
		__u64 line_words[PYTHON_LINES_MAX / 8 + 1];
	};
};
