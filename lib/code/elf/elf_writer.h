/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Appends to an ELF file in this host's byte order, and then gives it new headers. libelf's writer
 * would hold every section in memory. A failure sticks until elf_writer__finish().
 */
#pragma once

#include <gelf.h>

#include "base/build_id.h"

#define BUILD_ID_SECTION ".note.gnu.build-id"

struct elf_writer {
	int fd;
	uint64_t end;
	int failure; /* a negative errno */
};

/* Gives the offset of the bytes, which is a multiple of 8. */
uint64_t elf_writer__add(struct elf_writer *writer, const void *data, size_t size);
/* Each of these adds a section's contents, and notes their place in its header. */
void elf_writer__fill(struct elf_writer *writer, GElf_Shdr *section, const void *data, size_t size);
void elf_writer__fill_note(struct elf_writer *writer, GElf_Shdr *section,
			   const struct build_id *id);
/* Writes the table of sections and the header, in the header's class. 0 or a negative errno. */
int elf_writer__finish(struct elf_writer *writer, GElf_Ehdr header, const GElf_Shdr *sections,
		       size_t count);
