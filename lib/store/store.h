/* SPDX-License-Identifier: GPL-2.0-only */
/* The writer of a session's directory: names, publishes, recovers and expires its files. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "store/session_dir.h"

/* A limit of 0 is no limit. */
struct retention {
	uint64_t keep_size;
	uint64_t keep_age; /* nanoseconds */
	uint64_t keep_files;
	uint64_t free_floor; /* bytes of the file system; below them the session stops growing */
	bool summarized;     /* a summarizer sums the files, and should have each before it goes */
};

struct store_usage {
	uint64_t files; /* sealed ones */
	uint64_t bytes;
	uint64_t last_sealed; /* wall clock, nanoseconds; 0 if there is none */
	uint64_t recovered;   /* files that were found open, and sealed */
	uint64_t left_open;   /* those that are not sealed yet */
	bool below_floor;
};

/* One thread at a time may use a store. */
struct store;

/* Makes the directory if need be, locks it, and seals what an earlier writer left open. */
int store__open(struct store **store, const char *path, const struct retention *retention,
		struct error *err);
/* The same for a writer, who has no time to lose: the sealing waits for store__recover_all(). */
int store__claim(struct store **store, const char *path, const struct retention *retention,
		 struct error *err);
/* A file that cannot be sealed stays as it is, readable in pipe layout, and holds up nothing. */
void store__recover_all(struct store *store);
void store__close(struct store *store);
DEFINE_CLEANUP(struct store *, store__close)

/* Makes the next open file and returns its descriptor. name is what it is called once sealed. */
int store__create(struct store *store, uint64_t wall_ns, char name[STORE_NAME_MAX],
		  struct error *err);
/* Makes the names in the directory, and its own, outlast a power cut. */
int store__sync(struct store *store);
/*
 * Gives a sealed file its name, durably, replacing nothing. It may be retried, except after
 * -ENOENT: someone has deleted the file.
 */
int store__publish(struct store *store, const char *name, struct error *err);
/* Removes an open file that holds nothing worth keeping. */
void store__discard(struct store *store, const char *name);

/* Deletes sealed files until the limits hold: those that are uploaded first, and oldest first. */
int store__retain(struct store *store, struct error *err);
/* Deletes every file of ours, and the directory unless it holds others. Then close the store. */
int store__erase(struct store *store, struct error *err);
void store__usage(const struct store *store, struct store_usage *usage);
/* When the newest file that was there at the claim, or is sealed, was last written; or 0. */
uint64_t store__last_write(const struct store *store);
