/* SPDX-License-Identifier: GPL-2.0-only */
/* Seals an open file that a crash left behind. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Takes one of our own open files, as left at any step of writing or sealing, cuts it to its last
 * whole record and seals it in place. fd is open to read and write. It may be called again on the
 * result. Returns -ENODATA if the file ends before its preamble does, and so holds nothing.
 */
int recover__seal(int fd, uint64_t *nr_samples, struct error *err);
