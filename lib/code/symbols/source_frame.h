/* SPDX-License-Identifier: GPL-2.0-only */
/* What a binary's own tables say of an address. */
#pragma once

#include <stdint.h>

/*
 * A look-up gives the innermost inlined function first, and last the one that holds them all. Where
 * there are more than this, those next to the last are left out.
 */
#define MAX_SOURCE_FRAMES 256

/* Each string may be NULL, and lasts as long as the table. */
struct source_frame {
	const char *function;  /* mangled */
	const char *directory; /* what a relative file is relative to */
	const char *file;
	uint32_t line;
};
