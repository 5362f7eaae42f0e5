// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/table.h"

#include <stdbool.h>
#include <string.h>

static bool lay_out(struct unwind_table *table)
{
	const struct unwind_table_header *header = &table->header;
	uint64_t size;

	if (table->size < sizeof(*header) || table->size > UNWIND_TABLE_MAX_SIZE)
		return false;
	memcpy(&table->header, table->block, sizeof(*header));
	size = sizeof(*header) + (uint64_t)header->nr_rules * sizeof(*table->rules) +
	       ((uint64_t)header->nr_buckets + 1) * sizeof(*table->first_row) +
	       (uint64_t)header->nr_rows * (sizeof(*table->row_rule) + sizeof(*table->row_start));
	if (header->magic != UNWIND_TABLE_MAGIC || header->version != UNWIND_TABLE_VERSION ||
	    !header->nr_rules || size != table->size)
		return false;
	table->rules = (const void *)((const char *)table->block + sizeof(*header));
	table->first_row = (const void *)(table->rules + header->nr_rules);
	table->row_rule = (const void *)(table->first_row + header->nr_buckets + 1);
	table->row_start = (const void *)(table->row_rule + header->nr_rows);
	return true;
}

static bool indexes_are_sound(const struct unwind_table *table)
{
	const struct unwind_table_header *header = &table->header;
	uint16_t highest_rule = 0;

	/* A bucket cannot have more rows than bytes, which bounds the time of a look-up. */
	for (uint32_t i = 0; i < header->nr_buckets; i++)
		if (table->first_row[i] > table->first_row[i + 1] ||
		    table->first_row[i + 1] - table->first_row[i] > 1 << UNWIND_BUCKET_BITS)
			return false;
	for (uint32_t i = 0; i < header->nr_rows; i++)
		highest_rule = MAX(highest_rule, table->row_rule[i]);
	for (uint32_t i = 0; i < header->nr_rules; i++)
		if (table->rules[i].kind >= NR_RULE_KINDS)
			return false;
	return table->first_row[header->nr_buckets] == header->nr_rows &&
	       highest_rule < header->nr_rules;
}

int unwind_table__adopt(void *block, size_t size, struct unwind_table **adopted)
{
	CLEANUP(unwind_table__free) struct unwind_table *table = malloc(sizeof(*table));

	if (!table) {
		free(block);
		return -ENOMEM;
	}
	*table = (struct unwind_table){ .block = block, .size = size };
	if (!lay_out(table) || !indexes_are_sound(table))
		return -EBADMSG;
	*adopted = TAKE_PTR(table);
	return 0;
}

void unwind_table__free(struct unwind_table *table)
{
	if (table)
		free(table->block);
	free(table);
}
