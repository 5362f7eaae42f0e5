/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The programs and libraries that a process has loaded, and what they export. They are read from
 * its memory, so it makes no difference whether the file is in a container or has been deleted.
 */
#pragma once

#include <sys/types.h>

#include "code/runtimes/memory.h"

struct loaded_file {
	uint64_t start; /* of a map of the file's first page */
	char *path;
};

struct loaded_files {
	struct loaded_file *places; /* by address */
	size_t nr;
};

/* Reads an open /proc/PID/maps, and closes it. Returns 0 or a negative errno. */
int loaded_files__read(struct loaded_files *files, int maps_fd);
void loaded_files__release(struct loaded_files *files);

struct loaded_elf {
	struct memory *memory;
	uint64_t start, end; /* of all its segments */
	uint64_t bias;
	uint64_t symbols, strings, gnu_hash, hash;
};

/* False unless it is a dynamic 64-bit ELF of this machine. */
bool loaded_elf__open(struct loaded_elf *elf, struct memory *memory, uint64_t start);
/* The address of a symbol that it defines, or 0. size may be NULL. */
uint64_t loaded_elf__symbol(const struct loaded_elf *elf, const char *name, uint64_t *size);

/* Opens the first file that defines a symbol, and returns its path, or NULL. */
const char *loaded_files__find(const struct loaded_files *files, struct memory *memory,
			       const char *symbol, struct loaded_elf *elf);
