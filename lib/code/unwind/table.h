/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A binary's unwind rules as one flat block, by offset in its file. After the header come:
 *
 *   struct unwind_rule rules[nr_rules]   each different rule once; the first is RULE_NONE
 *   uint32_t first_row[nr_buckets + 1]   for each 256 bytes of code
 *   uint16_t row_rule[nr_rows]           a row holds until the next one begins
 *   uint8_t row_start[nr_rows]           within its bucket
 *
 * It is in the byte order of the host, and is never sent to another.
 */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "code/unwind/rule.h"

/* Raise it whenever the maker would give another table for the same binary. */
#define UNWIND_TABLE_VERSION 6
#define UNWIND_TABLE_MAGIC UINT32_C(0x646e7775)
#define UNWIND_TABLE_MAX_SIZE ((size_t)64 << 20)
#define UNWIND_BUCKET_BITS 8

struct unwind_table_header {
	uint32_t magic;
	uint16_t version;
	uint16_t machine; /* EM_* */
	uint32_t start;	  /* of the first bucket */
	uint32_t nr_buckets;
	uint32_t nr_rows;
	uint32_t nr_rules;
	uint32_t nr_broken; /* functions whose rules could not be read */
	uint32_t runtimes;  /* runtimes__in_binary(), so a new runtime needs a new version */
};

struct unwind_table {
	struct unwind_table_header header;
	const struct unwind_rule *rules;
	const uint32_t *first_row;
	const uint16_t *row_rule;
	const uint8_t *row_start;
	void *block;
	size_t size;
};

/*
 * Takes over a malloc'ed block, even if it fails, and checks every index in it, so that no
 * look-up can leave it. Returns 0, -ENOMEM or -EBADMSG.
 */
int unwind_table__adopt(void *block, size_t size, struct unwind_table **table);
void unwind_table__free(struct unwind_table *table);
DEFINE_CLEANUP(struct unwind_table *, unwind_table__free)

static inline const struct unwind_rule *unwind_table__rule(const struct unwind_table *table,
							   uint64_t file_offset)
{
	uint64_t place = file_offset - table->header.start, bucket = place >> UNWIND_BUCKET_BITS;
	uint32_t row, end;

	if (bucket >= table->header.nr_buckets)
		return table->rules;
	end = table->first_row[bucket + 1];
	for (row = table->first_row[bucket]; row < end; row++)
		if (table->row_start[row] > (uint8_t)place)
			break;
	return &table->rules[row ? table->row_rule[row - 1] : 0];
}
