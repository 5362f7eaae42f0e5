/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The programs and libraries that a process has loaded, and what they export. They are read from
 * its memory, so it makes no difference whether the file is in a container or has been deleted.
 */
#pragma once

#include <sys/types.h>

#include "runtimes/memory.h"

struct module_place {
	uint64_t start; /* of a map of the file's first page */
	char *path;
};

struct modules {
	struct module_place *places; /* by address */
	size_t nr;
};

/* Reads an open /proc/PID/maps, and closes it. Returns 0 or a negative errno. */
int modules__read(struct modules *modules, int maps_fd);
void modules__release(struct modules *modules);

struct module {
	struct memory *memory;
	uint64_t start, end; /* of all its segments */
	uint64_t bias;
	uint64_t symbols, strings, gnu_hash, hash;
};

/* False unless it is a dynamic 64-bit ELF of this machine. */
bool module__open(struct module *module, struct memory *memory, uint64_t start);
/* The address of a symbol that it defines, or 0. size may be NULL. */
uint64_t module__symbol(const struct module *module, const char *name, uint64_t *size);

/* Opens the first module that defines a symbol, and returns its path, or NULL. */
const char *modules__find(const struct modules *modules, struct memory *memory, const char *symbol,
			  struct module *module);
