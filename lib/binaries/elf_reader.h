/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads build-ids in a child process with no capabilities, since anyone can craft a binary. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/build_id.h"

struct elf_reader {
	pid_t pid;
	int socket;
	pthread_mutex_t lock;
};

/* Returns 0 or a negative errno. */
int elf_reader__start(struct elf_reader *reader);
void elf_reader__stop(struct elf_reader *reader);

/*
 * The id's size is 0 if the file has none. Any thread may call it. A child that has died or hangs
 * is replaced, and -ECHILD says that the new one gave no answer either.
 */
int elf_reader__build_id(struct elf_reader *reader, int fd, struct build_id *id);
