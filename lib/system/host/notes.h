/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the GNU build-id among ELF notes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/build_id.h"

/* Gives the size that it has, or 0. Of a longer one, id gets the start, as in perf. */
size_t notes__find_build_id(const void *notes, size_t size, struct build_id *id);
/* The same, for a file that holds only notes, as those of /sys/kernel and /sys/module do. */
bool notes__read_build_id(const char *path, struct build_id *id);
