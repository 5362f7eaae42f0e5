/* SPDX-License-Identifier: GPL-2.0-only */
/* Names, lines and inlined calls from Go's own table, which a stripped binary still has. */
#pragma once

#include "code/elf/elf_file.h"
#include "code/symbols/location.h"
#include "code/symbols/symtab.h"

/* Adds the functions of the ELF file, if it is Go's. Gives whether there were any. */
bool go_symbols__add(struct symtab *table, const struct elf_file *elf);

struct go_lines;

/* NULL unless the ELF file has a table that can be read. The file is not kept. */
struct go_lines *go_lines__read(const struct elf_file *elf);
void go_lines__free(struct go_lines *lines);
DEFINE_CLEANUP(struct go_lines *, go_lines__free)

/* address is the linker's. Gives how many frames it wrote: none outside Go's code. */
size_t go_lines__find(const struct go_lines *lines, uint64_t address,
		      struct source_frame frames[MAX_SOURCE_FRAMES]);
