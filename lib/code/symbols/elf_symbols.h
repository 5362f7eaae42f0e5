/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the functions of an ELF file into a table, at the linker's addresses. */
#pragma once

#include "code/elf/elf_file.h"
#include "code/symbols/symtab.h"

/* Adds and sorts those of SHT_SYMTAB or SHT_DYNSYM. */
void elf_symbols__add(struct symtab *table, const struct elf_file *file, uint32_t type);

/* Adds the stubs of the procedure linkage table, to a table that is sorted. */
void elf_symbols__add_plt(struct symtab *table, const struct elf_file *file);

/* The value of a symbol of any type, or 0. */
uint64_t elf_symbols__value(const struct elf_file *file, const char *name);

/* For a file whose functions follow their source's STT_FILE in order: each run, under that name. */
void elf_symbols__add_files(struct symtab *table, const struct elf_file *file);
