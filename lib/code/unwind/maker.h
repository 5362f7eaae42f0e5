/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a binary's unwind table. This parses the binary, so it is not for a privileged process. */
#pragma once

#include "code/elf/elf_file.h"

/*
 * Fills an empty block for unwind_table__adopt(). Fails with -ENOEXEC for a file that is no 64-bit
 * ELF of an architecture that we unwind, -EBADMSG for a broken one, and -EFBIG past the limits in
 * docs/stacks.md. Below those, time and memory grow in step with the unwind data.
 */
int unwind_table__make(int fd, struct buf *block, struct error *err);
/* The same for an open file, with a debug file that may hold .debug_frame, or NULL. */
int unwind_table__make_from(const struct elf_file *elf, const struct elf_file *debug_elf,
			    struct buf *block, struct error *err);
