/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps once, under an id from 1, each text, function and stack that summaries refer to. */
#pragma once

#include "analyze/history/database.h"
#include "base/buf.h"

enum entry_kind {
	ENTRY_TEXT, /* the name of a count, or a key: see key.h */
	ENTRY_FUNCTION,
	ENTRY_PATH,
	NR_ENTRY_KINDS
};

struct dictionary {
	struct database *database;
	struct cached_entry *by_id[NR_ENTRY_KINDS], *by_data[NR_ENTRY_KINDS];
	size_t cached_bytes;
};

/* Finds an entry, or adds it. */
int dictionary__add(struct dictionary *dictionary, enum entry_kind kind, const void *data,
		    size_t size, uint32_t *id, struct error *err);
/* The same for what has been put together in a buffer, which may have failed. */
int dictionary__add_buf(struct dictionary *dictionary, enum entry_kind kind, const struct buf *data,
			uint32_t *id, struct error *err);
/* The data has a NUL after it, and lasts until dictionary__forget(). */
int dictionary__get(struct dictionary *dictionary, enum entry_kind kind, uint32_t id,
		    const char **data, size_t *size, struct error *err);
/* Empties the cache, which is only good while no entry is deleted or rolled back. */
void dictionary__forget(struct dictionary *dictionary);

/*
 * Besides the kinds of a location. A sample counts once for a name, or for a binary, however many
 * functions on its stack share it. In TABLE_CALLERS these hold what the functions' sums have over.
 */
enum {
	EXCESS_OF_NAME = 'N',
	EXCESS_OF_BINARY = 'B',
	/* The places in a missing binary are one row until it is found. */
	EXCESS_OF_MISSING = 'M',
};

struct stored_function {
	uint8_t kind;
	const char *name, *binary;
	const char *place; /* as a location's */
};

/* The binary and then any place after a NUL, as the dictionary and a fleet have them. */
void stored_function__add_binary(const struct stored_function *function, struct buf *out);
/* A NUL follows the text. */
void stored_function__set_binary(struct stored_function *function, const char *text, size_t size);
/* The same for a whole entry of the dictionary. False if it is none. */
bool stored_function__decode(struct stored_function *function, const char *data, size_t size);

int dictionary__add_function(struct dictionary *dictionary, const struct stored_function *function,
			     uint32_t *id, struct error *err);
int dictionary__function(struct dictionary *dictionary, uint32_t id,
			 struct stored_function *function, struct error *err);

/*
 * A path is a stack's functions in the order of their worth: the leaf, its caller, then the others
 * from the root down, and PATH_END. To fold a stack is to cut its path short, so a folded one
 * keeps its place in a flame graph, and its leaf and caller, and loses the frames between.
 */
#define PATH_END 0
/* In a stack, in place of the frames that were folded away. */
#define FOLDED_FUNCTION 0
#define FOLDED_NAME "[folded]"
#define MAX_PATH_LENGTH 16384

static inline bool path__is_whole(const uint32_t *steps, size_t length)
{
	return steps[length - 1] == PATH_END;
}

/* frames has the leaf first. Writes depth + 1 steps. */
void path__from_stack(const uint32_t *frames, size_t depth, uint32_t *steps);
/* Writes at most length + 1 frames, and gives how many. */
size_t path__to_stack(const uint32_t *steps, size_t length, uint32_t *frames);

/* Steps are stored as LEB128. Appends at least two to out, or gives -ENOMEM or -EBADMSG. */
int path__decode(const void *data, size_t size, struct buf *out, size_t *length);

/* The second one appends uint32_t steps to out. */
int dictionary__add_path(struct dictionary *dictionary, const uint32_t *steps, size_t length,
			 uint32_t *id, struct error *err);
int dictionary__path(struct dictionary *dictionary, uint32_t id, struct buf *out, size_t *length,
		     struct error *err);
