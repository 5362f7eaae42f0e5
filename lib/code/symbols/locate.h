/* SPDX-License-Identifier: GPL-2.0-only */
/* An address to its place in the code, with the functions that were inlined there. */
#pragma once

#include "code/symbols/location.h"
#include "code/symbols/name_gap.h"
#include "code/symbols/unnamed.h"

/* Each of these reads debug information, which costs time and memory. */
enum locate_flag {
	LOCATE_LINES = 1 << 0,	 /* file and line */
	LOCATE_INLINED = 1 << 1, /* without it, such code has its own line but the outer name */
};

struct located {
	/* The innermost first. Their strings last as long as the binary, or are those below. */
	struct location locations[MAX_SOURCE_FRAMES];
	size_t count;	   /* at least 1 */
	enum name_gap gap; /* of the last */
	bool no_lines;	   /* they were wanted, and a program or library has none there */
	char name[UNNAMED_TEXT], place[PLACE_TEXT];
};

/* address is in a map of the binary that has this start and offset. Gives 0 or -ENOMEM. */
int binary__locate(struct binary *binary, uint64_t address, uint64_t map_start, uint64_t map_offset,
		   unsigned int flags, struct located *found);

/*
 * Looks again for code that had no symbol, by the path of its binary and its place. Gives 1 if more
 * is known of it now, and then fills in found; else 0, or -ENOMEM. If the binary is still missing,
 * found's gap is NAME_NO_BINARY.
 */
int symbols__locate_again(struct symbols *symbols, const char *path, const struct code_place *place,
			  struct located *found);

#define ADDRESS_TEXT 96

/*
 * The same address as it is in every process and boot: the linker's, such as "0x11a9", or else
 * "file+0x…", "_text+0x…" in the kernel, or "module+0x…". NULL for code that no binary holds.
 */
const char *binary__address(struct binary *binary, uint64_t address, uint64_t map_start,
			    uint64_t map_offset, char out[ADDRESS_TEXT]);
/* NULL if the recording has none. */
const char *binary__build_id(const struct binary *binary, char out[BUILD_ID_TEXT]);

/* Why debuginfod was given up on, as an errno; or 0. */
int symbols__fetch_error(const struct symbols *symbols);
