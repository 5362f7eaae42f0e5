/* SPDX-License-Identifier: GPL-2.0-only */
/* The entries of a .debug directory. */
#pragma once

#include <string.h>

#include "base/buf.h"
#include "base/build_id.h"

/* One directory under .debug. */
struct inventory_entry {
	char id[BUILD_ID_TEXT];
	const char *path; /* under .debug */
	uint64_t touched;
	bool in_use; /* by a writer, for samples that may be in no file yet */

	/* For whoever took the inventory. */
	const char *witness;
	const char *spared; /* a file that is then neither measured nor removed */
	uint64_t size;
	size_t users;
};

struct inventory {
	const char *debug_dir;
	int debug, recordings, leases;
	struct inventory_entry *entries; /* in the order of their ids */
	size_t nr_entries;
	struct buf paths;
};

#define autoinventory __attribute__((cleanup(inventory__release)))

#define for_each_entry(entry, inventory)                           \
	for (struct inventory_entry *entry = (inventory)->entries; \
	     entry && entry < (inventory)->entries + (inventory)->nr_entries; entry++)

/* All that return an int give 0 or a negative errno. */

/* It is empty if there is no such directory. */
int inventory__take(struct inventory *inventory, const char *debug_dir);
void inventory__release(struct inventory *inventory);
struct inventory_entry *inventory__find(const struct inventory *inventory, const char *id);

/* The bytes of an entry's files and of their checksums. */
uint64_t inventory__measure(const struct inventory *inventory, const struct inventory_entry *entry);
/* Removes the files with that prefix, or for "" the entry, unless a writer has used it since. */
void inventory__remove(const struct inventory *inventory, const struct inventory_entry *entry,
		       const char *prefix);

/* Appends the paths that lie depth levels below a directory. Hidden names are passed over. */
void inventory__list_below(int root, const char *path, int depth, struct buf *out);
