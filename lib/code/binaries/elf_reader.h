/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and writes build-ids in a child process with no capabilities, since anyone can craft a
 * binary. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "code/binaries/elf_identity.h"

struct elf_reader {
	pid_t pid;
	int socket;
	pthread_mutex_t lock;
	pthread_cond_t free;
	uint64_t asked_at; /* monotonic; 0 between questions */
};

/* Returns 0 or a negative errno. */
int elf_reader__start(struct elf_reader *reader);
void elf_reader__stop(struct elf_reader *reader);

struct elf_answer {
	int result;
	struct build_id id; /* its size is 0 if the file has none */
	struct elf_shape shape;
};

/*
 * Any thread may call these. A child that has died or hangs is replaced, and -ECHILD says that the
 * new one gave no answer either. -ENOEXEC is for a file that is no ELF.
 */
int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id);
int elf_reader__describe(struct elf_reader *reader, int fd, struct elf_answer *answer);
int elf_reader__stamp(struct elf_reader *reader, int fd, const struct build_id *id);
int elf_reader__debug(struct elf_reader *reader, int fd, struct build_id *id,
		      struct elf_debug *debug);
int elf_reader__write_symbols(struct elf_reader *reader, int fd, int to, uint64_t limit);
