/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unwind tables on the disk. Each lies beside its saved binary, so sessions share it, total-size
 * counts it, and it goes when the binary does.
 */
#pragma once

#include "code/binaries/entry.h"
#include "code/binaries/room.h"
#include "code/unwind/table.h"

/* NULL if there is none, or if it is damaged or from another version. */
struct unwind_table *table_cache__read(const struct binary_key *key);
/* Returns 0 or a negative errno. */
int table_cache__write(const struct binary_key *key, const struct unwind_table *table,
		       struct room *room);
