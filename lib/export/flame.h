/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks of one or two profiles as a flame graph needs them: named, root first and sorted. */
#pragma once

#include "analyze/profile/profile.h"

/* The page knows these by number. */
enum flame_kind {
	FLAME_PROCESS,
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_UNKNOWN,
	FLAME_RUNTIME,
	FLAME_CUT, /* stands for callers that are not known */
};

struct flame_frame {
	char *name;	    /* printable */
	const char *binary; /* its last component, raw; "" for a process */
	enum flame_kind kind;
	uint32_t origin; /* its index before sorting */
};

struct flame_row {
	uint32_t *frames; /* the process, and then from the root down */
	uint32_t depth;
	uint32_t side; /* which profile */
	size_t stack;
};

struct flame {
	struct flame_frame *frames; /* distinct, by name */
	size_t nr_frames;
	struct flame_row
		*rows; /* a row comes before those that extend it; equal ones are adjacent */
	size_t nr_rows;
	uint32_t *storage;
};

#define autoflame __attribute__((cleanup(flame__release)))

/* With by_name, frames that differ only in binary or kind are one. Gives 0 or -ENOMEM. */
int flame__build(struct flame *flame, const struct profile *const *profiles, size_t nr_profiles,
		 bool by_name);
void flame__release(struct flame *flame);

/* How many frames two rows share at their root. */
uint32_t flame_row__shared(const struct flame_row *a, const struct flame_row *b);
/* The end of the run of rows that equal this one. */
const struct flame_row *flame__run_end(const struct flame *flame, const struct flame_row *row);

/* These give new printable text of any length, or NULL. */
char *export__printable(const char *text);
/* A frame without a symbol goes by its binary, as "[libc.so.6]". */
char *export__frame_name(const struct location *frame);
