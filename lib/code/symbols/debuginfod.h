/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Debug files from the servers in DEBUGINFOD_URLS. The confined parser has no network, so it asks
 * its broker, whose child gives up all capabilities and lets libdebuginfod fetch the file.
 */
#pragma once

#include <limits.h>

#include "base/build_id.h"

/*
 * In the parser: writes where the file is in libdebuginfod's cache. -ENOENT if no server is set or
 * none has it, or if this process's broker does not fetch. Else why no server could be asked.
 */
int debuginfod__find(const struct build_id *id, char path[PATH_MAX]);

/* For a broker's answer() hook. -EINVAL for a request that is not debuginfod__find()'s. */
int debuginfod__answer(void *unused, const char *request, int *fd);
