/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers of several lengths that DWARF and Go use. */
#pragma once

#include <sys/param.h>

#include "perfdata/cursor.h"

/* Of 1, 2, 4 or 8 bytes, the lowest first. */
static inline uint64_t cursor__number(struct cursor *cursor, unsigned int size, bool is_signed)
{
	const uint8_t *bytes = cursor__take(cursor, size);
	uint64_t value = 0, sign = (uint64_t)is_signed << (8 * size - 1);

	while (bytes && size--)
		value = value << 8 | bytes[size];
	return (value ^ sign) - sign;
}

static inline uint64_t cursor__leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor__byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) :
								value;
	}
	cursor__take(cursor, UINT64_MAX);
	return 0;
}

static inline uint64_t cursor__uleb(struct cursor *cursor)
{
	return cursor__leb128(cursor, false);
}

/* It wraps, as all arithmetic on a binary's numbers does. */
static inline uint64_t cursor__sleb(struct cursor *cursor)
{
	return cursor__leb128(cursor, true);
}
