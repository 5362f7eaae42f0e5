// SPDX-License-Identifier: GPL-2.0-only
#include "symbols/cfi.h"

#include "symbols/binary.h"

#define CACHE_BITS 12

struct cached_rules {
	uint64_t address;
	Dwarf_Frame *rules;
};

struct cfi {
	struct elf_file *file;
	Dwarf_CFI *eh_frame;

	/* libdw reads all of a file's debug sections, so this waits until .eh_frame falls short. */
	bool tried_debug_frame;
	struct elf_file *debug_file;
	Dwarf *dwarf;

	/* libdw runs a function's whole program for each answer, and call sites recur. */
	struct cached_rules cache[1 << CACHE_BITS];
};

void cfi__free(struct cfi *cfi)
{
	if (!cfi)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(cfi->cache); i++)
		free(cfi->cache[i].rules);
	dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->dwarf);
	elf_file__close(cfi->debug_file);
	elf_file__close(cfi->file);
	free(cfi);
}

static struct cfi *cfi__new(struct binary *binary)
{
	struct cfi *cfi = calloc(1, sizeof(*cfi));

	if (cfi && (cfi->file = binary__open(binary))) {
		cfi->eh_frame = dwarf_getcfi_elf(cfi->file->elf);
		elf_file__detach(cfi->file);
	}
	return cfi;
}

static Dwarf_CFI *debug_frame(struct binary *binary)
{
	CLEANUP(elf_file__close) struct elf_file *file = NULL;
	struct cfi *cfi = binary->cfi;
	GElf_Shdr header;

	if (cfi->tried_debug_frame)
		return dwarf_getcfi(cfi->dwarf);
	cfi->tried_debug_frame = true;
	file = binary__open(binary);
	if (file && (elf_file__section(file, ".debug_frame", &header) ||
		     elf_file__section(file, ".zdebug_frame", &header)))
		cfi->debug_file = TAKE_PTR(file);
	else
		cfi->debug_file = binary__open_debug(binary, file, ".debug_frame");
	if (cfi->debug_file) {
		cfi->dwarf = dwarf_begin_elf(cfi->debug_file->elf, DWARF_C_READ, NULL);
		elf_file__detach(cfi->debug_file);
	}
	return dwarf_getcfi(cfi->dwarf);
}

Dwarf_Frame *cfi__rules(struct binary *binary, uint64_t address)
{
	struct cached_rules *slot;

	if (!binary->cfi && !(binary->cfi = cfi__new(binary)))
		return NULL;
	slot = &binary->cfi->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
	if (slot->address == address)
		return slot->rules;
	free(slot->rules);
	*slot = (struct cached_rules){ .address = address };
	if (dwarf_cfi_addrframe(binary->cfi->eh_frame, address, &slot->rules) &&
	    dwarf_cfi_addrframe(debug_frame(binary), address, &slot->rules))
		slot->rules = NULL;
	return slot->rules;
}
