/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's code that a process has copied onto other pages, as loaders for huge pages do. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "system/host/mapping.h"

/*
 * If a mapping holds the bytes of a file that is mapped beside it, gives it that file's identity,
 * offset and path, which is kept in path. The bytes are compared, and not parsed.
 */
bool moved_text__find(pid_t tid, struct mapping *mapping, char path[PATH_MAX]);
