/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and keeps whatever gives a binary's lines: Go's table, or DWARF wherever that lies. */
#pragma once

#include "code/symbols/location.h"
#include "code/symbols/symbols.h"

struct source_lines;

/* NULL if the binary has neither. */
struct source_lines *source_lines__read(struct binary *binary);
void source_lines__free(struct source_lines *lines);
DEFINE_CLEANUP(struct source_lines *, source_lines__free)

/* address is the linker's. Gives how many frames it wrote, which may be none. */
size_t source_lines__find(struct source_lines *lines, uint64_t address,
			  struct source_frame frames[MAX_SOURCE_FRAMES]);
