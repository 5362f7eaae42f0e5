/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes fields from untrusted bytes. An overrun sticks and yields zeros, so one check serves all.
 */
#pragma once

#include <byteswap.h>
#include <stdbool.h>

#include "perfdata/format.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool swap;
	bool overrun;
};

static inline const void *cursor__take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (__builtin_expect(size > cursor->left, 0)) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline const void *cursor__array(struct cursor *cursor, uint64_t count, size_t each)
{
	uint64_t size;

	return cursor__take(cursor, __builtin_mul_overflow(count, each, &size) ? UINT64_MAX : size);
}

/* The next size bytes, as a cursor of their own. */
static inline struct cursor cursor__part(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor__take(cursor, size);

	return (struct cursor){ start, start ? size : 0, cursor->swap, .overrun = !start };
}

static inline uint8_t cursor__byte(struct cursor *cursor)
{
	const uint8_t *byte = cursor__take(cursor, 1);

	return byte ? *byte : 0;
}

#define DEFINE_CURSOR_NUMBER(bits)                                          \
	static inline uint##bits##_t cursor__u##bits(struct cursor *cursor) \
	{                                                                   \
		const void *at = cursor__take(cursor, (bits) / 8);          \
		uint##bits##_t value = at ? load_u##bits(at) : 0;           \
		return cursor->swap ? bswap_##bits(value) : value;          \
	}
DEFINE_CURSOR_NUMBER(16)
DEFINE_CURSOR_NUMBER(32)
DEFINE_CURSOR_NUMBER(64)

/* Text that ends within the next size bytes. */
static inline const char *cursor__text(struct cursor *cursor, size_t size)
{
	const char *text = cursor__take(cursor, size);

	if (text && memchr(text, '\0', size))
		return text;
	cursor->overrun |= size > 0;
	return "";
}

/* A string of a feature: its padded length, then its text. */
static inline const char *cursor__string(struct cursor *cursor)
{
	return cursor__text(cursor, cursor__u32(cursor));
}
