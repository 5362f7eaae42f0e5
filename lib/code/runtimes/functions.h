/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each of the runtimes' functions its made-up address. They are kept in chunks, each of which
 * is one map in a recording and one file in .debug. A chunk only grows, and soon is full, so a file
 * that is saved again still serves every earlier recording, and is small.
 */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "code/runtimes/runtime.h"
#include "system/host/mapping.h"

#define CHUNK_FUNCTIONS 1024
#define CHUNK_SIZE (CHUNK_FUNCTIONS * RUNTIME_FUNCTION_SIZE)
/* When all of these are in use, they are forgotten, and new ones take their addresses. */
#define MAX_CHUNKS 48

struct function_chunk {
	struct mapping mapping;
	char path[48];
	size_t nr, texts_size;
	const char **texts; /* for each, its name and then its file, with their NULs */
};

/* It starts zeroed. */
struct functions {
	struct function_chunk chunks[MAX_CHUNKS];
	size_t nr_chunks;
	struct function_chunk *open[NR_RUNTIMES];
	struct interner texts;
	struct buf addresses; /* by the number of a text; 0 where there was no room */
};

/* Where a function begins, or 0 if there is no room. One whose name is "" gets no symbol. */
uint64_t functions__address(struct functions *functions, uint32_t runtime, const char *name,
			    const char *file);
/* Too little room is left for the functions of one more stack. */
bool functions__is_full(const struct functions *functions);
void functions__clear(struct functions *functions);

static inline size_t function_chunk__index(uint64_t address)
{
	return (address - RUNTIME_ADDRESS_START) / CHUNK_SIZE;
}

/* Writes its ELF. Returns 0 or a negative errno. */
int function_chunk__write(const struct function_chunk *chunk, int fd);
