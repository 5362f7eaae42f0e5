/* SPDX-License-Identifier: GPL-2.0-only */
/* The jitdump format, in which a runtime tells of each function with the time at which it came. */
#pragma once

#include "code/symbols/jit/jit_table.h"

/* Adds the functions, up to any torn record. Gives the time of the last, or 0 if unknown. */
uint64_t jitdump__parse(const void *data, size_t size, struct jit_table *table);
