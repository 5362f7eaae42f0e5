/* SPDX-License-Identifier: GPL-2.0-only */
/* What tells ELF files apart, for either class. Only a process with no capability may call these.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/build_id.h"

/* Sums that tell a stripped copy of a build from another program under the same build-id. */
struct elf_shape {
	uint64_t code;
	uint64_t names; /* 0 without a symbol table */
};

struct elf_debug {
	uint64_t symbols_size; /* of what elf_identity__write_symbols() makes; 0 without a symbol
				  table */
	/* What .gnu_debuglink says of its debug file, if anything. */
	uint32_t link_crc;
	char link[NAME_MAX + 1];
};

/* False if it is no ELF file. The id is left as it is if no segment or section has one. */
bool elf_identity__build_id(int fd, struct build_id *id);
struct elf_shape elf_identity__shape(int fd);
struct elf_debug elf_identity__debug(int fd);
/* Writes a file in which only notes and symbols have contents, up to limit bytes. 0 or an errno. */
int elf_identity__write_symbols(int fd, int to, uint64_t limit);
/* Gives a file this build-id, since perf takes no names from one that has another. 0 or an errno.
 */
int elf_identity__stamp(int fd, const struct build_id *id);
