/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and writes build-ids in a helper, perfrecd-elf, since anyone can craft a binary. */
#pragma once

#include "code/binaries/elf_identity.h"
#include "system/sandbox/helper.h"

extern struct helper elf_reader;

struct elf_answer {
	int result;
	struct build_id id; /* its size is 0 if the file has none */
	struct elf_shape shape;
};

/*
 * Any thread may call these. -ECHILD says that two helpers in turn gave no answer. -ENOEXEC is for
 * a file that is no ELF.
 */
int elf_reader__build_id(int fd, struct build_id *id);
int elf_reader__describe(int fd, struct elf_answer *answer);
int elf_reader__stamp(int fd, const struct build_id *id);
int elf_reader__debug(int fd, struct build_id *id, struct elf_debug *debug);
int elf_reader__write_symbols(int fd, int to, uint64_t limit);
