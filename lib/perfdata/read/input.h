/* SPDX-License-Identifier: GPL-2.0-only */
/* A window on a range of a file, or on a stream. It reads, as a mapped file may shrink and fault.
 */
#pragma once

#include "base/buf.h"

#define SOURCE_NO_END UINT64_MAX

struct source {
	int fd;
	bool stream;	 /* read in sequence, not by offset */
	uint64_t base;	 /* where in the descriptor offset 0 is */
	uint64_t offset; /* of the next byte to take */
	uint64_t end;
	int error;	  /* a negative errno, once reading has failed */
	struct buf bytes; /* those from head on are not taken yet */
	size_t head;
};

void source__release(struct source *source);

/* Reads until size bytes are at hand, or there are no more. Returns how many are. */
size_t source__fill(struct source *source, size_t size);

static inline size_t source__held(const struct source *source)
{
	return source->bytes.size - source->head;
}

static inline bool source__has(struct source *source, size_t size)
{
	return source__held(source) >= size || source__fill(source, size) >= size;
}

/* The bytes at hand, which stay where they are until the next fill. */
static inline uint8_t *source__at(const struct source *source)
{
	return source->bytes.data + source->head;
}

static inline void source__take(struct source *source, size_t size)
{
	source->head += size;
	source->offset += size;
}

/* Moves the bytes at hand to the front, and gives room for more after them, or NULL. */
void *source__room(struct source *source, size_t more);

/* Moves to another range of a file. */
void source__seek(struct source *source, uint64_t offset, uint64_t end);

/* Whether a fill would find a byte, or the end, within the time. */
bool source__ready(const struct source *source, int timeout_ms);

/* Copies a stream from its first byte to an unnamed file, and reads that. Returns its fd. */
int source__spool(struct source *source);
