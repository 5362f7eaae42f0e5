/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An ELF object that holds only a kernel module's build-id and function names. perf takes a
 * module's names from nothing but ELF, and the .ko may be compressed, stripped or gone.
 */
#pragma once

#include "base/buf.h"
#include "base/build_id.h"

/* It starts zeroed. */
struct module_elf {
	struct buf symbols, names;
	uint64_t text_size;
};

/* The offset is from the module's start, since each boot loads it somewhere else. */
void module_elf__add(struct module_elf *elf, uint64_t offset, const char *name, size_t length);
/* Returns 0 or a negative errno. */
int module_elf__write(const struct module_elf *elf, const struct build_id *id, int fd);
void module_elf__release(struct module_elf *elf);
