/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An ELF file of either class, whose headers libelf reads. Anyone can craft one, so only a process
 * with no capability may open any but the vDSO.
 */
#pragma once

#include <gelf.h>

#include "base/buf.h"
#include "base/build_id.h"
#include "base/cleanup.h"
#include "perfdata/cursor.h"

#define ELF_PART_MAX_SIZE ((size_t)128 << 20)

struct elf_file {
	Elf *elf;
	int fd;
	uint8_t *image; /* what is read where there is no fd */
	uint64_t size;
	bool swapped; /* it is not in this host's byte order */
	GElf_Ehdr header;
	/* A program runs without section headers, so a table that cannot be read counts as none. */
	GElf_Phdr *segments;
	GElf_Shdr *sections;
	size_t nr_segments, nr_sections;
	size_t names_index;
	struct buf section_names;
	struct build_id build_id;
	bool has_longer_id; /* of which build_id is only the start */
};

/* Opens nothing but a regular file that has contents, since paths come from recordings. */
int regular_file__open(const char *path, int flags, size_t *size);

/* Each gives 0 or a negative errno, which is -ENOEXEC for what is no ELF file. */
int elf_file__open(const char *path, struct elf_file **file);
/* The descriptor stays the caller's. */
int elf_file__open_fd(int fd, struct elf_file **file);
/* Takes over a malloc'ed image, even if it fails. */
int elf_file__open_image(void *image, size_t size, struct elf_file **file);
/* This process's own. */
int elf_file__open_vdso(struct elf_file **file);
void elf_file__close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file__close)
#define autoelf CLEANUP(elf_file__close)

/* The first section of this name that has contents, or NULL. file may be NULL. */
const GElf_Shdr *elf_file__section(const struct elf_file *file, const char *name);
const GElf_Shdr *elf_file__section_of_type(const struct elf_file *file, uint32_t type);
/* All zeros if there is no such section. */
const GElf_Shdr *elf_file__section_at(const struct elf_file *file, size_t index);
/* libelf's own copy of a section, of any size, which lasts until the file is closed; or NULL. */
Elf_Data *elf_file__data(const struct elf_file *file, const GElf_Shdr *section);

/* -ENODATA unless the file has all of these bytes. */
int elf_file__pread(const struct elf_file *file, void *data, uint64_t size, uint64_t offset);

/* Bytes of the file, with the address that the linker gave them. A NUL follows them. */
struct elf_part {
	struct buf bytes;
	uint64_t address;
};

/* Each of these reads at most ELF_PART_MAX_SIZE, in place of what was there. */
int elf_file__read(const struct elf_file *file, uint64_t offset, uint64_t size, struct buf *bytes,
		   struct error *err);
/* A section comes decompressed. NULL stands for an empty one. */
int elf_file__read_section(const struct elf_file *file, const GElf_Shdr *section,
			   struct elf_part *part, struct error *err);
/* Up to size bytes, as far as the segment that holds the address goes. */
int elf_file__read_loaded(const struct elf_file *file, uint64_t address, uint64_t size,
			  struct elf_part *part, struct error *err);

/* Where code lies in the file; false unless all of it is in one executable segment. */
bool elf_file__code_offset(const struct elf_file *file, uint64_t address, uint64_t size,
			   uint32_t *offset);

static inline struct cursor elf_part__at(const struct elf_part *part, uint64_t offset)
{
	struct cursor cursor = { .at = part->bytes.data, .left = part->bytes.size };

	cursor__take(&cursor, offset);
	return cursor;
}

static inline void elf_part__release(struct elf_part *part)
{
	buf__release(&part->bytes);
}
#define autopart __attribute__((cleanup(elf_part__release)))
