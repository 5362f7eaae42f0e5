/* SPDX-License-Identifier: GPL-2.0-only */
/* V8's strings, of every shape. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "code/runtimes/runtime.h"

#define V8_RUN_MAX 16384

/* In UTF-16 units. -1 unless it is a string. */
int32_t v8_string__length(uint64_t string);
/* Reads from an index on, as far as the units lie together. Returns how many, or 0. */
size_t v8_string__read_run(uint64_t string, uint32_t from, uint16_t *units, size_t room);
/* As UTF-8. Of a long one it keeps the end if so asked, and else the start. */
bool v8_string__read(uint64_t string, bool keep_end, char text[RUNTIME_NAME_MAX]);
