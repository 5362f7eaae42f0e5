// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/elf_layout.h"

int elf_layout__read(struct elf_layout *layout, const struct elf_file *file, bool is_debug_file)
{
	bool has_base = false;
	GElf_Phdr *added;

	layout->no_offsets = is_debug_file;
	layout->unlinked = file->header.e_type == ET_REL;
	layout->entry = file->header.e_entry;
	for (size_t i = 0; i < file->nr_segments; i++) {
		GElf_Phdr segment = file->segments[i];

		if (segment.p_type != PT_LOAD)
			continue;
		if (!has_base)
			layout->base = segment.p_vaddr - segment.p_offset;
		has_base = true;
		if (!(segment.p_flags & PF_X))
			continue;
		added = ARRAY_APPEND(layout->code, layout->nr_code);
		if (!added)
			return -ENOMEM;
		*added = segment;
	}
	return 0;
}

/*
 * GNU ld keeps code as far from the start in memory as in the file, and lld moves it on by whole
 * units of alignment. The map starts with the segment, which tells how many.
 */
static bool address_without_offsets(const struct elf_layout *layout, uint64_t map_offset,
				    uint64_t distance, uint64_t *address)
{
	uint64_t start = layout->base + map_offset;

	if (layout->nr_code != 1)
		return false;
	if (layout->code->p_vaddr > start)
		start += (layout->code->p_vaddr - start) & -layout->code->p_align;
	*address = start + distance;
	return true;
}

bool elf_layout__address(const struct elf_layout *layout, uint64_t map_offset, uint64_t distance,
			 uint64_t *address)
{
	if (layout->unlinked) {
		*address = map_offset + distance;
		return true;
	}
	if (layout->no_offsets)
		return address_without_offsets(layout, map_offset, distance, address);
	for (size_t i = 0; i < layout->nr_code; i++) {
		uint64_t within = map_offset + distance - layout->code[i].p_offset;

		if (within < layout->code[i].p_filesz) {
			*address = layout->code[i].p_vaddr + within;
			return true;
		}
	}
	return false;
}
