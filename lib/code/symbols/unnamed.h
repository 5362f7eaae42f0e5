/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Code that no symbol covers. It is called after its binary and its start, as in "libx.so+0x1a40",
 * and has a place, by which symbols that come later can name it:
 *
 *	BUILD_ID:0x1a40		the linker's address
 *	BUILD_ID:0x1000+0xa40	a map's offset and a distance, where the binary was missing
 *	BUILD_ID:0x0+0x0	many such places
 */
#pragma once

#include <limits.h>

#include "code/symbols/symbols.h"

#define UNNAMED_TEXT (NAME_MAX + 32)
#define PLACE_TEXT (BUILD_ID_TEXT + 48)

struct code_place {
	struct build_id build_id;
	uint64_t address; /* or the distance */
	uint64_t map_offset;
	bool in_file; /* the second form */
};

const char *code_place__format(const struct code_place *place, char out[PLACE_TEXT]);
bool code_place__parse(const char *text, struct code_place *place);

/* Its first part, "BUILD_ID:", which stands for many functions of the build and does not parse. */
const char *code_place__build(const char *text, char out[PLACE_TEXT]);

/* digits is the address in hex, or a glob for it. */
const char *unnamed__name(const char *path, const char *digits, char out[UNNAMED_TEXT]);

/* These take the linker's addresses, in a binary that is loaded. */

/* The start of the function that has no symbol there; the address itself if nothing tells. */
uint64_t binary__unnamed_start(struct binary *binary, uint64_t address);
/* Whether a function begins or ends after the first address, and no later than the second. */
bool binary__has_edge(struct binary *binary, uint64_t after, uint64_t address);
