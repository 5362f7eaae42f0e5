/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The helper that makes unwind tables: perfrecd-unwind. It forks a confined child for each binary,
 * so a crafted one can spoil no table but its own.
 */
#pragma once

#include "code/unwind/table.h"
#include "system/sandbox/helper.h"

extern struct helper table_process;

/*
 * Gives a checked table, or fails as unwind_table__make() does; or with -ECHILD if the child died
 * or ran out of time. Any thread may call it.
 */
int table_process__make(int binary, struct unwind_table **table, struct error *err);
