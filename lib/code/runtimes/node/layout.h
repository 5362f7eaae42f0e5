/* SPDX-License-Identifier: GPL-2.0-only */
/* Where V8 keeps things on x86-64 without pointer compression. Offsets are in bytes. */
#pragma once

#include "code/runtimes/walk.h"

/* A word is a pointer to an object with this added, or has an integer in its upper half. */
#define V8_TAG 1
#define V8_WEAK 2

/* These are the same in every version. An object begins with its map. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SHARED_DATA 8 /* a SharedFunctionInfo's bytecode, or its baseline code */
#define V8_WRAPPED 8	 /* what a wrapper or an InterpreterData stands for */
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_STRING_LENGTH 12
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_ID 64
#define V8_CODE_START 40
#define V8_CODE_KIND_MASK 15
#define V8_CODE_ALIGNMENT 64

/* In the array that is an optimized Code's data, from that of the literals, which varies. */
#define V8_DEOPT_ID 3
#define V8_DEOPT_SHARED 4
#define V8_DEOPT_INLININGS 5

struct node_layout {
	__u16 shared_type, script_type, bytecode_type, code_type, scope_type, interpreter_data_type;
	__u8 function_shared;
	__u8 shared_name, shared_script, shared_literal_id;
	__u8 scope_variables;
	__u8 bytecode_start, bytecode_positions;
	__u8 code_behind; /* how far before its instructions a pointer to the Code lies */
	__u8 code_data, code_positions, code_flags, code_size;
	__u8 regexp_kind, baseline_kind; /* the kinds after baseline are optimized */
	__u8 deopt_literals;		 /* an index */
	__u8 wraps_shared;
	__u8 shares_pages;   /* the heap of a worker that ends goes to the next */
	__u8 maps_by_exits;  /* Maglev's code has no source positions */
	__u8 position_flags; /* bits below each step of a table of source positions */
	__u8 version;	     /* its row in versions.c */
};

_Static_assert(sizeof(struct node_layout) <= SAMPLED_LAYOUT_WORDS * sizeof(__u64), "it must fit");

/* What a frame's object is, and its position. This goes into its key. */
enum node_tier {
	NODE_INTERPRETED, /* a SharedFunctionInfo, and an offset in its bytecode */
	NODE_BASELINE,	  /* the same, and an offset in its baseline code */
	NODE_ANYWHERE,	  /* the same, and no position */
	NODE_OPTIMIZED,	  /* a Code, and an offset in it */
	NODE_SCRIPT,	  /* in no frame: a Script, and an offset in its source */
};

#define NODE_REGEXP_KEY 1
