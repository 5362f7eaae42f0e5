/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a binary's code lies, which is kept once the file is closed. */
#pragma once

#include "code/elf/elf_file.h"

struct elf_layout {
	GElf_Phdr *code; /* the executable segments */
	size_t nr_code;
	uint64_t base;	 /* the address of the start of the file */
	uint64_t entry;	 /* where a program starts, or 0 */
	bool unlinked;	 /* it has symbols alone, at their offsets in its map */
	bool no_offsets; /* from a debug file, which keeps only the addresses */
};

int elf_layout__read(struct elf_layout *layout, const struct elf_file *file, bool is_debug_file);

/* The linker's address for what lies this far into a map of the file. */
bool elf_layout__address(const struct elf_layout *layout, uint64_t map_offset, uint64_t distance,
			 uint64_t *address);
