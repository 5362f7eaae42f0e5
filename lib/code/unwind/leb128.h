/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers of varying length that DWARF and Go use. */
#pragma once

#include <sys/param.h>

#include "perfdata/cursor.h"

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
