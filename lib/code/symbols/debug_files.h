/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that say more of a binary than it does itself, from this host or from a server. */
#pragma once

#include "code/symbols/binary.h"

/* From debuginfod, if it is set up. NULL unless the file has this build-id. */
struct elf_file *debug_file__fetch(struct symbols *symbols, const struct build_id *id);
/* The packed file of symbols that Fedora and its kin leave in a stripped binary. */
int debug_file__unpack(const struct elf_file *binary, struct elf_file **file);
