/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the debug file of a stripped binary may lie, for those who save it and who read it. */
#pragma once

#include "code/binaries/copier.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* Place 0 is by build-id, and the others by the name in .gnu_debuglink. False past the last. */
bool debug_search__path(size_t place, const struct build_id *id, const char *binary,
			const char *link, char path[PATH_MAX]);
/* The checksum that .gnu_debuglink holds of a debug file. */
uint32_t debug_search__crc(int fd);

/*
 * Looks on the host and then in the process's root, and sets the job's fd and symbols_size. binary
 * is a descriptor, or negative if that is out of reach. False if there is none with symbols.
 */
bool debug_search__find(struct copy_job *job, int binary);
