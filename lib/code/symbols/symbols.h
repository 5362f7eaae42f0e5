/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the addresses of a recording their function names. Not for two threads at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "code/binaries/key.h"

struct symbols;
struct binary;

/* What a recording says about a mapped file. Any string but the path may be NULL. */
struct binary_query {
	enum binary_kind kind;
	const char *path;	  /* as in the MMAP record, such as "[kernel.kallsyms]_text" */
	struct build_id build_id; /* from the MMAP2 record, or else from the file's header */
	int32_t pid;		  /* matters to BINARY_JIT only */
	const char *host;
	const char *release;
	uint64_t reference; /* BINARY_KERNEL: the map's offset, where the path's symbol was */
	/* These stand in for a build-id. Each is 0 if it is unknown. */
	uint64_t inode;
	uint64_t ran_at; /* by the wall clock */
};

/* Searches perf's cache in the home directory too. NULL without memory. */
struct symbols *symbols__new(void);
void symbols__free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols__free)

/* Adds a .debug directory, which need not exist, for binaries that are not yet loaded. */
int symbols__add_directory(struct symbols *symbols, const char *directory);

/*
 * After the first few, tables go to a temporary file, so memory does not grow with the binaries.
 * This keeps that file from the last bytes of its file system. What it cannot take stays in memory.
 */
void symbols__set_free_floor(struct symbols *symbols, uint64_t bytes);
/* The errno of a failure to read that file, after which any name may be missing; or 0. */
int symbols__read_error(const struct symbols *symbols);
/* What the tables of all but kernels take, in memory and in that file. */
uint64_t symbols__bytes(const struct symbols *symbols);

/*
 * Equal queries give the same binary, which lasts as long as symbols does. It costs one hash
 * look-up: nothing is read before the first binary__function(). NULL without memory.
 */
struct binary *symbols__binary(struct symbols *symbols, const struct binary_query *query);

/* Generated code is named as it was at this time, by the samples' clock; or else as it was last. */
void symbols__set_time(struct symbols *symbols, uint64_t time);
/* Whether the sample is of --call-graph auto, which a problem then does not advise. */
void symbols__set_unwound(struct symbols *symbols, bool was_unwound);
/* Whether the last look-up might give another function at another time. */
bool symbols__name_varies(const struct symbols *symbols);

/*
 * The function at an address, in a map of the binary that has this start and offset; or NULL. The
 * name is demangled, without parameters as in perf. It is text from outside. Equal names are equal
 * pointers, across binaries too, and last as long as symbols does.
 */
const char *binary__function(struct binary *binary, uint64_t address, uint64_t map_start,
			     uint64_t map_offset);

/* A binary that had no names to give, or gave them with a caveat. Its text is from outside. */
struct symbols_problem {
	const char *path;
	const char *reason; /* such as "the file there now has another build-id" */
	bool replaced;	    /* a file was found, and refused for its build-id */
	bool has_names;
};

/* Each path and reason is listed once. The list lasts until the next look-up. */
const struct symbols_problem *symbols__problems(const struct symbols *symbols, size_t *count);
