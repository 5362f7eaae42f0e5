// SPDX-License-Identifier: GPL-2.0-only
/* The blobs of a history: whatever unpacks must pack and unpack again to the same. */
#include <endian.h>
#include <string.h>
#include <zstd.h>

#include "analyze/history/dictionary.h"
#include "analyze/history/packing.h"
#include "base/cleanup.h"
#include "code/symbols/unnamed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The first half is the numbers' lengths and all of it their bits, under a true checksum. */
static void wrap(const uint8_t *data, size_t size, struct buf *blob)
{
	size_t room = ZSTD_compressBound(size);
	autofree void *packed = malloc(room);
	size_t packed_size = ZSTD_compress(packed, room, data, size / 2, 1);

	buf__add_u64(blob, 0);
	buf__add_u32(blob, htole32(size / 2));
	buf__add_u32(blob, htole32(packed_size));
	buf__add(blob, packed, packed_size);
	buf__add(blob, data + size / 2, size - size / 2);
	buf__add_zeros(blob, 8);
}

static void unpack(struct buf *blob, bool head)
{
	uint64_t checksum = htole64(packing__checksum(blob->data + 8, blob->size - 8));
	autobuf struct buf first = { 0 }, second = { 0 };
	const struct buf *from = blob;

	memcpy(blob->data, &checksum, sizeof(checksum));
	for (int round = 0; round < 2; round++) {
		autosummary struct summary summary = EMPTY_SUMMARY;
		struct buf *to = round ? &second : &first;

		if (head ? summary__unpack_head(&summary, from->data, from->size) :
			   summary__unpack_table(&summary, TABLE_OWN, from->data, from->size)) {
			if (round)
				abort();
			return;
		}
		if (head ? summary__pack_head(&summary, to) :
			   summary__pack_table(&summary, TABLE_OWN, true, to))
			abort();
		from = to;
	}
	if (first.size != second.size || memcmp(first.data, second.data, first.size) != 0)
		abort();
}

static void parse_place(const uint8_t *data, size_t size)
{
	autofree char *text = strndup((const char *)data, size);
	char first[PLACE_TEXT], second[PLACE_TEXT];
	struct code_place place;

	code_place__build(text, first);
	if (code_place__parse(text, &place) &&
	    (!code_place__parse(code_place__format(&place, first), &place) ||
	     strcmp(code_place__format(&place, second), first) != 0))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autobuf struct buf wrapped = { 0 }, plain = { 0 }, steps = { 0 };
	static uint32_t frames[MAX_PATH_LENGTH + 1];
	size_t length;

	parse_place(data, size);
	wrap(data, size, &wrapped);
	buf__add_u64(&plain, 0);
	buf__add(&plain, data, size);
	for (int head = 0; head < 2; head++) {
		unpack(&wrapped, head);
		unpack(&plain, head);
	}
	if (!path__decode(data, size, &steps, &length))
		path__to_stack((uint32_t *)steps.data, length, frames);
	return 0;
}
