/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a whole list of symbols that is no ELF: the kernel's, or a runtime's. */
#pragma once

#include "code/symbols/binary.h"

#define SYMBOL_LIST_MAX ((size_t)1 << 30)

/* From the first .debug directory that has it. name is as for binary__saved_path(). */
bool saved_list__read(struct binary *binary, const char *name, struct buf *text);
/* Returns 0 or a negative errno. */
int saved_list__read_local(const char *path, struct buf *text);
