/* SPDX-License-Identifier: GPL-2.0-only */
/* A growing run of bytes. A failed allocation sticks, so that one check serves many appends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buf {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

#define autobuf __attribute__((cleanup(buf__release)))

void buf__release(struct buf *buf);

void *buf__grow(struct buf *buf, size_t more);

/* Makes room for more bytes and returns where they go, or NULL. The size stays as it is. */
static inline void *buf__reserve(struct buf *buf, size_t more)
{
	bool fits = more < buf->capacity - buf->size && !buf->failed;

	return fits ? buf->data + buf->size : buf__grow(buf, more);
}

void buf__add(struct buf *buf, const void *data, size_t size);
void buf__add_zeros(struct buf *buf, size_t size);
void buf__add_u32(struct buf *buf, uint32_t value);
void buf__add_u64(struct buf *buf, uint64_t value);
/* Unsigned LEB128, as in protobuf. */
void buf__add_varint(struct buf *buf, uint64_t value);
/* Leaves a NUL after the text, outside the size. */
void buf__printf(struct buf *buf, const char *fmt, ...) printf_like(2, 3);

/* For a buffer of texts, each with its NUL. */
#define for_each_text(text, buf)                                                                 \
	for (char *text = (char *)(buf)->data; text && text < (char *)(buf)->data + (buf)->size; \
	     text += strlen(text) + 1)

/* Adds one zeroed element to a malloc'ed array and returns it, or NULL. Grows by doubling. */
#define ARRAY_APPEND(array, count) \
	((__typeof__(array))array__append((void **)&(array), &(count), sizeof(*(array))))
void *array__append(void **array, size_t *count, size_t element_size);
