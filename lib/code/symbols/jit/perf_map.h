/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf map, with the times that the recorder's journal gives its lines. */
#pragma once

#include "code/symbols/jit/jit_table.h"

/* Adds the lists that it replaced too. With an empty journal, no line has a time. */
void perf_map__parse(const struct buf *list, const struct buf *journal, struct jit_table *table);
