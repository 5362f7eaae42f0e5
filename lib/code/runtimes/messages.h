/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the recorder asks the inspector, and the answers. The recorder trusts none of them. Both go
 * in batches, through memory that the two share, and a packet each way says whose turn it is.
 */
#pragma once

#include "code/runtimes/runtime.h"
#include "system/sandbox/helper.h"

#define MAX_ATTACHED SAMPLED_MAX_IMAGES
#define MAX_INQUIRY_DATA (64 << 10)
#define MAX_ANSWER (128 << 10)
#define TEXTS_SIZE (2 << 20)
#define TEXT_ALIGNMENT 16
#define MAX_INLINED 64
/* With more texts than this a batch ends, and the next begins them anew. */
#define TEXTS_FULL (TEXTS_SIZE - (256 << 10))

struct batch_memory {
	uint8_t inquiries[4 << 20]; /* each is followed by its data */
	uint8_t answers[2 << 20];   /* each is a word with its size, and then that many bytes */
	/* For each function: two counts, line_ranges, inlined_sites, its name and its file. They
	 * last. */
	char texts[TEXTS_SIZE];
};

struct batch_request {
	uint32_t size;
	uint32_t epoch; /* not 0; when it changes, the texts begin anew */
};

/* The answers are to the first inquiries, as far as there was room and time. */
struct batch_result {
	uint32_t size;
	uint32_t texts_size;
};

enum inquiry_type {
	INQUIRE_ATTACH,	 /* with the descriptors of mem and maps -> attach_answer */
	INQUIRE_DETACH,	 /* -> nothing */
	INQUIRE_STEP,	 /* with a stack and parked words -> step_answers, each with its names */
	INQUIRE_LEARN,	 /* with a sampled_note -> nothing */
	INQUIRE_NAMES,	 /* with sampled_frames -> a name for each */
	INQUIRE_BLOCKED, /* -> sampled_stack */
	NR_INQUIRY_TYPES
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
	uint64_t size; /* of its data */
	uint64_t salt;
	uint64_t stack_start;
	struct runtime_step step; /* but for its pointers */
};

struct attach_answer {
	int result;
	struct runtime_image image;
	struct error err;
};

struct step_answer {
	uint64_t pc, sp, fp; /* the caller's */
	uint16_t exact, result;
	uint32_t nr_names;
};

struct name_answer {
	uint32_t text; /* its place in the texts, in units of their alignment; 0 if unknown */
	uint16_t line;
	uint16_t kind; /* or NAME_NO_NOTE */
};

#define NAME_NO_NOTE NR_RUNTIME_CODES

struct frame_names {
	struct buf answer;
	uint32_t nr;
	char *texts;
	uint32_t texts_size, epoch;
};

struct answer {
	const uint8_t *data;
	size_t size;
};

/* Each of these takes from the front, or returns false if that is not there whole. */
static inline bool answer__take(struct answer *answer, void *data, size_t size)
{
	if (size > answer->size)
		return false;
	memcpy(data, answer->data, size);
	*answer = (struct answer){ answer->data + size, answer->size - size };
	return true;
}

static inline bool answer__take_name(struct answer *answer, struct name_answer *name)
{
	return answer__take(answer, name, sizeof(*name)) && name->kind <= NAME_NO_NOTE &&
	       name->text < TEXTS_SIZE / TEXT_ALIGNMENT;
}

/* Returns 0, -EAGAIN, or -ENOTSUP with err set. */
int answer__take_attach(struct answer *answer, struct attach_answer *found, struct error *err);
/* One answer of a batch's. */
bool answer__take_one(struct answer *answers, struct answer *one);

/*
 * The functions at a sampled frame's position, with their lines: any that are inlined there, the
 * innermost first, and then its own. Returns how many, from 1 to MAX_INLINED.
 */
size_t name_answer__expand(const struct name_answer *name, const char *texts, int64_t position,
			   struct name_answer names[MAX_INLINED]);
/* Copies out a name's texts, which the inspector could be changing. They are "" if unknown. */
void name_answer__read(const struct name_answer *name, const char *texts,
		       char function[RUNTIME_NAME_MAX], char file[RUNTIME_NAME_MAX]);
