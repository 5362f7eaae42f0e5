/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF program and the recorder tell each other. Both compile this. */
#pragma once

#include <linux/types.h>

#define SAMPLED_MAX_FRAMES 256
/* A stepped runtime sends no frames, but words of its heap in their place. */
#define PARKED_MAX_WORDS 3072
#define SAMPLED_MAX_IMAGES 2048
#define SAMPLED_LAYOUT_WORDS 16

struct code_range {
	__u64 start, end;
};

static inline int code_range__has(const struct code_range *range, __u64 address)
{
	return address >= range->start && address < range->end;
}

/*
 * What exec gave an address space, and fork keeps. The program looks a process up by it, so a
 * forked worker is known from its first instruction, and a process that execs is at once unknown.
 */
struct image_key {
	__u64 start_code, end_code, start_stack;
};

/* Which generated code is the interpreter's own. */
enum interpreter_jit {
	JIT_NONE,
	JIT_CALLED,    /* that which it calls */
	JIT_JUMPED_TO, /* all, and it runs in the loop's place */
};

struct interpreter_code {
	struct code_range own;	/* native frames here are left out from among its functions */
	struct code_range loop; /* the native function that runs them */
	__u32 jit;		/* an interpreter_jit */
	__u32 jit_frame_size;	/* the least that this pushes; 0 if it keeps a frame pointer */
};

/* The part that a runtime fills in. */
struct sampled_image {
	struct interpreter_code code;
	__u64 salt; /* random, so that no process can choose the keys of another's functions */
	__u64 layout[SAMPLED_LAYOUT_WORDS];
};

struct image_entry {
	struct sampled_image image;
	__u64 runtime; /* its row in the table */
};

/* The thread that opens the session's events. */
struct sampled_recorder {
	__u32 tid;
	__u32 pid_namespace; /* by inode */
	__u64 task;	     /* the program notes it here when it first meets it */
	__u64 page_shift;    /* as --memory has it; or 0 */
};

/* A frame's anchor is one of these, or the address of a local in the native frame it ran in. */
#define ANCHOR_AS_CALLER 0   /* it ran in the same one as its caller */
#define ANCHOR_NEXT_LOOP 1   /* one of the loop's frames was entered for it */
#define ANCHOR_OTHER_STACK 2 /* it ran on another native stack, as a fiber's resumer did */
#define ANCHOR_NEXT_OWN 3    /* it is the nearest of the interpreter's own native frames */

/* With read_frame(): a frame pointer, and the pc with which it was reached, or 0 for the leaf's. */
static inline __u64 anchor__of_record(__u64 fp, __u64 pc)
{
	return fp << 16 | (pc ? 0x8000 | (pc & 0x7fff) : 0);
}

static inline __u64 anchor__frame_pointer(__u64 anchor)
{
	return anchor >> 16;
}

struct sampled_frame {
	__u64 key; /* a hash of all that names its function, and not an address; 0 if unreadable */
	__u64 anchor;
	__s64 position; /* in the function, in the runtime's own terms */
	__u64 object;	/* with read_frame(): the address at which its function is read */
};

enum sampled_type {
	SAMPLED_STACK = 1,
	SAMPLED_NOTE,
	SAMPLED_MISSED,
};

enum sampled_cut {
	SAMPLED_TOO_DEEP = 1,
	SAMPLED_UNREAD,
};

struct sampled_stack {
	__u32 type;
	__u32 runtime;
	__u32 tid;
	__u16 depth;
	__u8 cut;     /* 0, or why it lacks outer frames */
	__u8 same_id; /* the runtime has these frames under this thread's id */
	/*
	 * The innermost anchor; with ANCHOR_NEXT_LOOP, a word that the innermost loop keeps. With
	 * 0, same_id alone decides.
	 */
	__u64 witness;
	__u64 ip;
	__u64 began, ended; /* when the program ran */
	struct interpreter_code code;
	struct sampled_frame frames[SAMPLED_MAX_FRAMES]; /* the innermost first; depth are sent */
};

/* Precedes the first stack with this key, and goes on with what the runtime needs to name it. */
struct sampled_note {
	__u32 type;
	__u32 runtime;
	__u64 key;
};

/* The kernel has dropped samples of the event that we opened with this id. */
struct sampled_missed {
	__u32 type;
	__u32 count;
	__u64 id;
};
