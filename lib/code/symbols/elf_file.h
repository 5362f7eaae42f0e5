/* SPDX-License-Identifier: GPL-2.0-only */
/* An open ELF file: its identity, its sections, and where its code lies. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/build_id.h"
#include "base/cleanup.h"

struct elf_file {
	Elf *elf;
	int fd;
	void *image; /* what elf reads, where there is no fd */
	GElf_Ehdr header;
	struct build_id build_id;
};

/* Opens nothing but a regular file that has contents, since paths come from recordings. */
int regular_file__open(const char *path, int flags, size_t *size);

int elf_file__open(const char *path, struct elf_file **file);
/* This process's own vDSO. */
int elf_file__open_vdso(struct elf_file **file);
/* The packed file of symbols that Fedora and its kin leave in a stripped binary. */
int elf_file__open_mini_debug(const struct elf_file *binary, struct elf_file **file);
void elf_file__close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file__close)

/* Gives up the descriptor. What has been read stays valid. */
void elf_file__detach(struct elf_file *file);

/* The first section of this name or type that has contents, or NULL. */
Elf_Scn *elf_file__section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file__section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);

/* Old perf pads every build-id to 20 bytes with zeros, so sizes are not compared. */
bool build_id__matches(const struct build_id *a, const struct build_id *b);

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
