/* SPDX-License-Identifier: GPL-2.0-only */
/* A place in the code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum location_kind {
	LOCATION_USER,
	LOCATION_KERNEL,
	LOCATION_JIT,
	LOCATION_INTERPRETED,
};

/* The strings are text from outside, and belong to whoever made the location. */
struct location {
	const char *binary;   /* a path, "[kernel.kallsyms]", "[vdso]" and the like */
	const char *function; /* UNKNOWN_NAME if there is neither a symbol nor a binary */
	const char *file;     /* "" if it is unknown, or was not asked for */
	const char *address;  /* from binary__address(); NULL in the same cases */
	const char *build_id; /* in hex; likewise */
	const char *place;    /* of code that has no symbol, as in unnamed.h; or NULL */
	uint32_t line;	      /* 0 if the file is "" */
	uint8_t kind;	      /* enum location_kind */
	bool inlined;	      /* into the frame that calls it */
};

#define UNKNOWN_NAME "[unknown]"

/*
 * A look-up gives the innermost inlined function first, and last the one that holds them all. Where
 * there are more than this, those next to the last are left out.
 */
#define MAX_SOURCE_FRAMES 256

/* What a binary's own table says of an address. Each string may be NULL, and lasts as it does. */
struct source_frame {
	const char *function;  /* mangled */
	const char *directory; /* what a relative file is relative to */
	const char *file;
	uint32_t line;
};
