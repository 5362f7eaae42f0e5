/* SPDX-License-Identifier: GPL-2.0-only */
/* The copying side of a saver. Only its copying thread may use a shelf. */
#pragma once

#include "binaries/elf_reader.h"
#include "binaries/jit_copy.h"
#include "binaries/leases.h"

/* Something to save, with whatever keeps it reachable. */
struct shelf_item {
	struct shelf_item *prev, *next;
	struct binary_key key;
	uint64_t file;	     /* the stream's number of the last file that needs it */
	int fd;		     /* of an ELF file; a pidfd for a JIT map; or a negative errno */
	struct jit_copy jit; /* of a JIT map */
	uint64_t start;	     /* of a module */
	char path[];
};

struct shelf {
	struct elf_reader *elf_reader;
	struct leases *leases;
	struct room room;
	bool held;
	/* Held items, and the JIT maps of live processes. The oldest is first. */
	struct shelf_item *items;
	size_t nr_items;
	void (*report)(void *context, const char *path, const struct save_outcome *outcome);
	void *context;
};

struct shelf_item *shelf_item__new(const struct binary_key *key, const char *path);
void shelf_item__free(struct shelf_item *item);

/* Takes over an item, and saves it unless the shelf is held. */
void shelf__put(struct shelf *shelf, struct shelf_item *item);
/* Saves the items that were held, and how JIT maps have changed; if last, whatever it costs. */
void shelf__refresh(struct shelf *shelf, bool last);
void shelf__release(struct shelf *shelf);

/* A file that holds this process's vDSO, which is that of every process of our ABI. */
int vdso__open(void);
