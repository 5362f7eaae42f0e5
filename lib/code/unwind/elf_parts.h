/* SPDX-License-Identifier: GPL-2.0-only */
/* The little of an ELF file that the table maker needs, without libelf in the recorder. */
#pragma once

#include <elf.h>

#include "base/buf.h"

#define ELF_PART_MAX_SIZE ((size_t)128 << 20)

struct elf_parts {
	int fd;
	const uint8_t *image; /* in place of fd */
	uint64_t size;
	Elf64_Ehdr header;
	struct buf segments, sections, names;
};

/* Bytes of the file, with the address that the linker gave them. */
struct elf_part {
	struct buf bytes;
	uint64_t address;
};

#define elf_parts__for_each_segment(elf, segment)                                       \
	for (const Elf64_Phdr *segment = (const void *)(elf)->segments.data,            \
			      *end_ = segment ? segment + (elf)->header.e_phnum : NULL; \
	     segment != end_; segment++)

/* The descriptor stays the caller's. Release it after a failure too. */
int elf_parts__open(struct elf_parts *elf, int fd, struct error *err);
int elf_parts__open_image(struct elf_parts *elf, const void *image, size_t size, struct error *err);
void elf_parts__release(struct elf_parts *elf);

/* The section of this name, if it has contents; or NULL. */
const Elf64_Shdr *elf_parts__section(const struct elf_parts *elf, const char *name);
/* Each of these replaces what part holds. A section comes decompressed. */
int elf_parts__read_section(const struct elf_parts *elf, const Elf64_Shdr *section,
			    struct elf_part *part, struct error *err);
/* Up to size bytes, as far as the segment that holds the address goes. */
int elf_parts__read_loaded(const struct elf_parts *elf, uint64_t address, uint64_t size,
			   struct elf_part *part, struct error *err);
int elf_parts__read(const struct elf_parts *elf, uint64_t offset, uint64_t size, struct buf *bytes,
		    struct error *err);

/* Where code lies in the file; false unless all of it is in one executable segment. */
bool elf_parts__code_offset(const struct elf_parts *elf, uint64_t address, uint64_t size,
			    uint32_t *offset);

static inline void elf_part__release(struct elf_part *part)
{
	buf__release(&part->bytes);
}
#define autopart __attribute__((cleanup(elf_part__release)))
