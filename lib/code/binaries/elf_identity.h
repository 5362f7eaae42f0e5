/* SPDX-License-Identifier: GPL-2.0-only */
/* What perfrecd-elf tells of a binary, and does to a copy of it. */
#pragma once

#include <limits.h>

#include "code/elf/elf_file.h"

/* Sums that tell a stripped copy of a build from another program under the same build-id. */
struct elf_shape {
	uint64_t code;
	uint64_t names; /* 0 without a symbol table */
};

struct elf_debug {
	/* Of what elf_identity__write_symbols() makes; 0 without a symbol table. */
	uint64_t symbols_size;
	/* What .gnu_debuglink says of its debug file, if anything. */
	uint32_t link_crc;
	char link[NAME_MAX + 1];
};

struct elf_shape elf_identity__shape(const struct elf_file *file);
struct elf_debug elf_identity__debug(const struct elf_file *file);

/* These two give 0 or a negative errno, and leave file fit only to be closed. */

/* Writes a file in which only notes and symbols have contents, up to limit bytes. */
int elf_identity__write_symbols(struct elf_file *file, int to, uint64_t limit);
/* Gives a file this build-id, since perf takes no names from one that has another. */
int elf_identity__stamp(struct elf_file *file, const struct build_id *id);
