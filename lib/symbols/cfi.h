/* SPDX-License-Identifier: GPL-2.0-only */
/* A binary's call frame information: the rules for finding a caller's registers. */
#pragma once

#include <elfutils/libdw.h>

struct binary;
struct cfi;

/* The rules at a linker's address, or NULL. They last until the next call for this binary. */
Dwarf_Frame *cfi__rules(struct binary *binary, uint64_t address);

void cfi__free(struct cfi *cfi);
