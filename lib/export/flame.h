/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks of a profile as a flame graph needs them: named, root first and sorted. */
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
	size_t stack;
};

struct flame {
	struct flame_frame *frames; /* distinct, by name */
	size_t nr_frames;
	/* A row comes before those that extend it, and equal ones are adjacent. */
	struct flame_row *rows;
	size_t nr_rows;
	uint32_t *storage;
};

#define autoflame __attribute__((cleanup(flame__release)))

/* With by_name, frames that differ only in binary or kind are one. Gives 0 or -ENOMEM. */
int flame__build(struct flame *flame, const struct profile *profile, bool by_name);
void flame__release(struct flame *flame);

/* How many frames two rows share at their root. */
uint32_t flame_row__shared(const struct flame_row *a, const struct flame_row *b);

/* These give new printable text of any length, or NULL. */
char *export__printable(const char *text);
/* A frame without a symbol goes by its binary, as "[libc.so.6]". */
char *export__frame_name(const struct location *frame);
