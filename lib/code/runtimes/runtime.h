/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a runtime's folder gives the table. A runtime has its frames read in one of two ways:
 *
 * - Sampled: the frames lie on its heap and change at once, so the BPF program reads them at the
 *   moment of the sample, and they are placed among the native frames afterwards.
 * - Stepped: the frames lie on the native stack, so they are found in the sample's copy of it.
 *
 * Every function but claims() runs in the inspector, a process with no capabilities that can open
 * no file. The memory that they read is hostile, and has moved on since the sample.
 */
#pragma once

#include "base/error.h"
#include "code/runtimes/address.h"
#include "code/runtimes/loaded.h"
#include "code/runtimes/sampled.h"
#include "code/runtimes/table.h"
#include "code/unwind/unwind.h"

/* The most bytes in a function's or a file's name. Longer ones are cut. */
#define RUNTIME_NAME_MAX 1024

/* Takes the functions that stand for one frame, the innermost first. */
struct frame_names;

/* The positions in a function from the end of the range before. */
struct line_range {
	int32_t end;
	uint32_t line; /* 0 if it is unknown, as it is after the last range */
};

/* The range that has a position; or nr. */
size_t line_ranges__find(const struct line_range *lines, size_t nr, int64_t position);

/* In code with inlined calls, a line also tells which call it is in: from 1, or 0 for none. */
static inline uint32_t inlined_line(uint32_t call, uint16_t line)
{
	return call << 16 | line;
}

struct inlined_site {
	uint64_t key;  /* of the function that is called; 0 to leave it out */
	uint32_t line; /* an inlined_line() */
	uint32_t text; /* notes.c fills it in */
};

/* A runtime keeps one for each function, so that this goes to the recorder only once. */
struct function_name {
	const char *name, *file; /* file is "" if it is unknown */
	uint32_t epoch, text;	 /* these start zeroed */
	/*
	 * Sampled. With these, the recorder finds the line of any later frame by itself. With none,
	 * a frame's position is its line.
	 */
	const struct line_range *lines;
	uint32_t nr_lines;
	enum runtime_code kind;
	struct inlined_site *calls;
	uint32_t nr_calls;
};

/* Where its texts are, once they have been added. 0 if there is no room. */
uint32_t frame_names__text(struct frame_names *names, struct function_name *function);
/* function is NULL if it cannot be checked, and line 0 if it is unknown. */
void frame_names__add(struct frame_names *names, enum runtime_code kind,
		      struct function_name *function, uint32_t line);

/* What attach() finds out. */
struct runtime_image {
	/* Stepped: step() is asked about the frames whose pc lies here. */
	struct code_range generated;
	/* Stepped: it has a part in the BPF program. This may be set with -EAGAIN too. */
	bool parks_frames;
	/* What the BPF program needs. */
	struct sampled_image sampled;
};

#define RUNTIME_REGISTERS 32

/* One frame to step through. */
struct runtime_step {
	const struct stack_copy *stack; /* from the callee's stack pointer up */
	struct unwind_frame frame;
	uint64_t link;	       /* arm64's x30 where the frame is exact, or else 0 */
	uint64_t time;	       /* of the sample, by the host's CLOCK_MONOTONIC */
	uint64_t clock_offset; /* clock__namespace_offset(), which the inspector cannot read */
	/* What the runtime's part of the BPF program has copied from its heap, if anything. */
	const uint8_t *parked;
	uint32_t parked_size;
	bool is_blocked; /* the thread is blocked now, so its heap can be read instead */
	/* The frame that this one called, whether native or not; all 0 for the innermost. */
	struct unwind_frame callee;
	/* By perf's numbers. All 0 but for the innermost frame. */
	uint64_t registers[RUNTIME_REGISTERS];
};

struct runtime {
	/* In lower case. Profiles show its functions under "[name]". */
	const char *name;
	/* Stepped: what its processes do without its part of the BPF program. */
	const char *parked;
	/* Whether an executable map of this path makes a process worth a look. */
	bool (*claims)(const char *path);
	/* So does a binary of any name that exports this, from its first sample. */
	const char *symbol;

	/*
	 * The memory lasts until detach(), and the files only for this call. Returns 0, or:
	 * -ENOEXEC if it is not this runtime after all; -EAGAIN to be asked again later; -ENOTSUP,
	 * with a cause and a cure for the user in err, for a build that cannot be read.
	 */
	int (*attach)(void **state, struct memory *memory, const struct loaded_files *files,
		      struct runtime_image *image, struct error *err);
	void (*detach)(void *state);

	/*
	 * Stepped. Fills in the caller as the unwinder's step() does, and adds the frame's names,
	 * which count even if the step fails. With none, the frame keeps its address. A blocked
	 * thread's frames come this way too, from a copy of its stack.
	 */
	enum unwind_step (*step)(void *state, const struct runtime_step *step,
				 struct unwind_frame *caller, struct frame_names *names);

	/* Sampled. Takes in the BPF program's note about a key. */
	void (*learn)(const struct sampled_note *note, size_t size);
	/*
	 * Sampled, in place of learn(), if the frames are native ones whose functions stay in place
	 * for a while. Reads that of a key that is not known, unless it has gone since.
	 */
	void (*read_frame)(void *state, const struct sampled_frame *frame);
	/* Sampled. Adds one name, with no line; or none, and returns false, if the key is not
	 * known. */
	bool (*name_frame)(const struct sampled_frame *frame, struct frame_names *names);
	/* Sampled. Reads a blocked thread, by the id that it has in its own pid namespace. */
	void (*read_blocked)(void *state, pid_t tid, uint64_t sp, struct sampled_stack *stack);
};

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
RUNTIMES(DECLARE_RUNTIME, DECLARE_RUNTIME)

extern const struct runtime *const runtime_table[NR_RUNTIMES];
