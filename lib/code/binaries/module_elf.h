/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An ELF object that holds only a build-id and function names. perf takes the names of a kernel
 * module, whose .ko may be gone, or of a runtime's made-up addresses, from nothing but ELF.
 */
#pragma once

#include "base/buf.h"
#include "base/build_id.h"

/* It starts zeroed. */
struct module_elf {
	struct buf symbols, names;
	uint64_t text_size;
	uint32_t nr_locals;
};

/* The offset is from the module's start, since each boot loads it somewhere else. */
void module_elf__add(struct module_elf *elf, uint64_t offset, const char *name, size_t length);
/* A source file, and the functions in it. These come before any of the above. */
void module_elf__add_file(struct module_elf *elf, const char *path);
void module_elf__add_local(struct module_elf *elf, uint64_t offset, uint64_t size,
			   const char *name);
/* Returns 0 or a negative errno. */
int module_elf__write(const struct module_elf *elf, const struct build_id *id, int fd);
void module_elf__release(struct module_elf *elf);
