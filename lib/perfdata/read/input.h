/* SPDX-License-Identifier: GPL-2.0-only */
/* A window on a range of a file, or on a stream. It reads, as a mapped file may shrink and fault.
 */
#pragma once

#include "base/buf.h"

#define INPUT_NO_END UINT64_MAX

struct input {
	int fd;
	bool stream;	 /* read in sequence, not by offset */
	uint64_t base;	 /* where in the descriptor offset 0 is */
	uint64_t offset; /* of the next byte to take */
	uint64_t end;
	int error;	  /* a negative errno, once reading has failed */
	struct buf bytes; /* those from head on are not taken yet */
	size_t head;
};

void input__release(struct input *input);

/* Reads until size bytes are at hand, or there are no more. Returns how many are. */
size_t input__fill(struct input *input, size_t size);

static inline size_t input__held(const struct input *input)
{
	return input->bytes.size - input->head;
}

static inline bool input__has(struct input *input, size_t size)
{
	return input__held(input) >= size || input__fill(input, size) >= size;
}

/* The bytes at hand, which stay where they are until the next fill. */
static inline uint8_t *input__at(const struct input *input)
{
	return input->bytes.data + input->head;
}

static inline void input__take(struct input *input, size_t size)
{
	input->head += size;
	input->offset += size;
}

/* Moves the bytes at hand to the front, and gives room for more after them, or NULL. */
void *input__room(struct input *input, size_t more);

/* Moves to another range of a file. */
void input__seek(struct input *input, uint64_t offset, uint64_t end);

/* Whether a fill would find a byte, or the end, within the time. */
bool input__ready(const struct input *input, int timeout_ms);

/* Copies a stream from its first byte to an unnamed file, and reads that. Returns its fd. */
int input__spool(struct input *input);
