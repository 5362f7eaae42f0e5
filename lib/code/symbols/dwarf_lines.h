/* SPDX-License-Identifier: GPL-2.0-only */
/* Lines and inlined calls from DWARF. A unit is indexed when an address first falls in it. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cleanup.h"
#include "code/symbols/location.h"

struct dwarf_lines;

/* dwarf has to outlast the result, which is NULL if it describes no code, or without memory. */
struct dwarf_lines *dwarf_lines__new(Dwarf *dwarf);
void dwarf_lines__free(struct dwarf_lines *lines);
DEFINE_CLEANUP(struct dwarf_lines *, dwarf_lines__free)

/* address is the linker's. Gives how many frames it wrote: none where no unit has it. */
size_t dwarf_lines__find(struct dwarf_lines *lines, uint64_t address,
			 struct source_frame frames[MAX_SOURCE_FRAMES]);
