// SPDX-License-Identifier: GPL-2.0-only
/* The input is a binary. The first addresses of its code are looked up in its DWARF. */
#include <gelf.h>
#include <string.h>

#include "code/symbols/dwarf_lines.h"

#define ADDRESSES 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile size_t text_bytes;

static void look_up(Dwarf *dwarf, uint64_t start)
{
	CLEANUP(dwarf_lines__free) struct dwarf_lines *lines = dwarf_lines__new(dwarf);
	struct source_frame frames[MAX_SOURCE_FRAMES];

	for (uint64_t at = 0; lines && at < ADDRESSES; at += 4) {
		size_t count = dwarf_lines__find(lines, start + at, frames);

		for (size_t i = 0; i < count; i++)
			text_bytes +=
				strlen(frames[i].function ?: "") + strlen(frames[i].file ?: "");
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *image = malloc(size + 1);
	GElf_Ehdr header;
	Dwarf *dwarf;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_memory(memcpy(image, data, size), size);
	dwarf = gelf_getehdr(elf, &header) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (dwarf)
		look_up(dwarf, header.e_entry);
	dwarf_end(dwarf);
	elf_end(elf);
	return 0;
}
