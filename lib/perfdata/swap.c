// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/swap.h"

#include <byteswap.h>

#include "perfdata/format.h"

uint64_t bitfields__swap(uint64_t word, const uint8_t *widths)
{
	uint64_t swapped = 0;

	for (unsigned int low = 0, width; low < 64; low += width) {
		unsigned int high;
		uint64_t mask;

		width = *widths ? *widths++ : 1;
		high = 64 - low - width;
		mask = (UINT64_C(1) << width) - 1;
		if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
			swapped |= (word >> high & mask) << low;
		else
			swapped |= (word >> low & mask) << high;
	}
	return swapped;
}

void fields__swap(const char *shape, uint8_t *at, size_t left)
{
	const char *again = NULL;

	for (; *shape || (shape = again); shape++) {
		size_t size = *shape == 'x' ? 8 : *shape - '0';

		if (*shape == '*') {
			again = shape + 1;
			continue;
		}
		if (size > left)
			return;
		if (*shape == '2')
			store_u16(at, bswap_16(load_u16(at)));
		else if (*shape == '4')
			store_u32(at, bswap_32(load_u32(at)));
		else if (*shape == '8')
			store_u64(at, bswap_64(load_u64(at)));
		at += size;
		left -= size;
	}
}

void attr__swap(void *attr, size_t size)
{
	const size_t at = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	/* Each flag is one bit but precise_ip. */
	static const uint8_t widths[] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0 };

	fields__swap("44888888448888448422448*8", attr, size);
	if (size >= at + sizeof(uint64_t))
		store_u64((char *)attr + at, bitfields__swap(load_u64((char *)attr + at), widths));
}
