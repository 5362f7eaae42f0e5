/* SPDX-License-Identifier: GPL-2.0-only */
/* What the recorder asks the inspector, and the answers. The recorder trusts none of them. */
#pragma once

#include "code/runtimes/runtime.h"
#include "system/sandbox/helper.h"

#define MAX_ATTACHED SAMPLED_MAX_IMAGES
#define MAX_INQUIRY_DATA (64 << 10)
#define MAX_ANSWER HELPER_MAX_PACKET

enum inquiry_type {
	INQUIRE_ATTACH,	 /* with the descriptors of mem and maps -> attach_answer */
	INQUIRE_DETACH,	 /* -> nothing */
	INQUIRE_STEP,	 /* with a stack -> step_answers, each followed by its names */
	INQUIRE_LEARN,	 /* with a sampled_note -> nothing */
	INQUIRE_NAMES,	 /* with sampled_frames -> a name for each, as far as they fit */
	INQUIRE_BLOCKED, /* -> sampled_stack */
};

enum {
	ATTACH_MEMORY,
	ATTACH_MAPS,
	NR_ATTACH_FDS
};

struct inquiry {
	uint32_t type;
	uint32_t runtime;
	uint32_t slot; /* of an attached process */
	pid_t tid;
	uint64_t salt;
	uint64_t stack_start;
	struct runtime_step step; /* but for its stack */
};

struct attach_answer {
	int result;
	struct runtime_image image;
	struct error err;
};

struct step_answer {
	struct unwind_frame caller;
	uint32_t result;
	uint32_t nr_names;
};

/* The two texts follow it, each with its NUL, and then zeros up to a multiple of 8. */
struct name_answer {
	uint32_t line;
	uint32_t kind; /* or NAME_NO_NOTE */
	uint32_t function_size, file_size;
};

#define NAME_NO_NOTE NR_RUNTIME_CODES

struct frame_names {
	struct buf *answer;
	uint32_t nr;
};

/* A name as it is taken from an answer, into which it points. Texts are "" if unknown. */
struct frame_name {
	uint32_t kind;
	uint32_t line;
	const char *function, *file;
};

struct answer {
	const uint8_t *data;
	size_t size;
};

/* Each of these takes from the front, or returns false if that is not there whole. */
bool answer__take(struct answer *answer, void *data, size_t size);
bool answer__take_name(struct answer *answer, struct frame_name *name);
