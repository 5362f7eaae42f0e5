// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/builder.h"

#include <string.h>

#include "base/compare.h"
#include "code/unwind/table.h"

#define MAX_RULES UINT16_MAX
#define HASH_BITS 17
#define MAX_ROWS ((size_t)16 << 20)
#define MAX_SPANS ((size_t)4 << 20)

struct table_row {
	uint32_t place;
	uint16_t rule;
};

static size_t count_spans(const struct table_builder *builder)
{
	return builder->spans.size / sizeof(struct code_span);
}

static struct code_span *span_at(const struct table_builder *builder, size_t index)
{
	return (struct code_span *)builder->spans.data + index;
}

static void *append(struct table_builder *builder, struct buf *array, size_t size, size_t limit)
{
	void *added = array->size < limit * size ? buf__reserve(array, size) : NULL;

	if (added)
		array->size += size;
	else
		builder->failure = array->failed ? ENOMEM : EFBIG;
	return added;
}

static bool prepare_rules(struct table_builder *builder)
{
	if (builder->rule_hash)
		return true;
	builder->rule_hash = calloc(1 << HASH_BITS, sizeof(*builder->rule_hash));
	/* The first rules stand for their kinds. */
	for (int kind = 0; kind < NR_RULE_KINDS; kind++)
		buf__add(&builder->rules, &(struct unwind_rule){ .kind = kind },
			 sizeof(struct unwind_rule));
	if (!builder->rule_hash || builder->rules.failed)
		builder->failure = ENOMEM;
	return !builder->failure;
}

static uint16_t rule_index(struct table_builder *builder, const struct unwind_rule *rule)
{
	const struct unwind_rule *rules = (const void *)builder->rules.data;
	size_t count = builder->rules.size / sizeof(*rule);
	uint64_t words[sizeof(*rule) / 8], hash = 0;
	struct unwind_rule *added;
	uint16_t *slot;

	if (rule->kind != RULE_CALL)
		return rule->kind;
	memcpy(words, rule, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		hash = ((hash >> 29) ^ hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
	for (hash >>= 64 - HASH_BITS;; hash++) {
		slot = &builder->rule_hash[hash % (1 << HASH_BITS)];
		if (!*slot || !table_builder__work(builder, 1))
			break;
		if (!memcmp(&rules[*slot], rule, sizeof(*rule)))
			return *slot;
	}
	if (count == MAX_RULES || builder->failure)
		return RULE_INEXPRESSIBLE;
	added = append(builder, &builder->rules, sizeof(*rule), MAX_RULES);
	if (!added)
		return RULE_INEXPRESSIBLE;
	*added = *rule;
	return *slot = count;
}

/* The index of the first sorted span that ends above a place. */
static size_t first_above(const struct table_builder *builder, uint32_t place)
{
	size_t low = 0, high = builder->nr_sorted;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (span_at(builder, middle)->end > place)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool table_builder__begin_span(struct table_builder *builder, uint32_t start, uint32_t end)
{
	size_t next = first_above(builder, start);
	struct code_span *span;

	if (builder->failure || start >= end || !prepare_rules(builder) ||
	    (next < builder->nr_sorted && span_at(builder, next)->start < end))
		return false;
	span = append(builder, &builder->spans, sizeof(*span), MAX_SPANS);
	if (span)
		*span = (struct code_span){ start, end,
					    builder->rows.size / sizeof(struct table_row), 0 };
	return span;
}

void table_builder__add_row(struct table_builder *builder, uint32_t place,
			    const struct unwind_rule *rule)
{
	struct code_span *span = span_at(builder, count_spans(builder) - 1);
	struct table_row *row = NULL;
	uint16_t index;

	if (builder->failure || place >= span->end)
		return;
	index = rule_index(builder, rule);
	if (span->nr_rows)
		row = (struct table_row *)builder->rows.data + span->first_row + span->nr_rows - 1;
	if (row && (row->place >= place || row->rule == index)) {
		row->rule = index;
	} else if ((row = append(builder, &builder->rows, sizeof(*row), MAX_ROWS))) {
		*row = (struct table_row){ MAX(place, span->start), index };
		span->nr_rows++;
	}
}

void table_builder__add_span(struct table_builder *builder, uint32_t start, uint32_t end,
			     enum rule_kind kind)
{
	if (table_builder__begin_span(builder, start, end))
		table_builder__add_row(builder, start, &(struct unwind_rule){ .kind = kind });
}

static int compare_spans(const void *left, const void *right)
{
	const struct code_span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->first_row, b->first_row);
}

void table_builder__sort(struct table_builder *builder)
{
	size_t count = count_spans(builder), kept = 0;

	if (count == builder->nr_sorted)
		return;
	qsort(builder->spans.data, count, sizeof(struct code_span), compare_spans);
	/* As in a search of .eh_frame_hdr, the span that begins last holds an address. */
	for (size_t i = 0; i < count; i++) {
		struct code_span span = *span_at(builder, i);

		if (i + 1 < count)
			span.end = MIN(span.end, span_at(builder, i + 1)->start);
		if (span.start < span.end && span.nr_rows)
			*span_at(builder, kept++) = span;
	}
	builder->nr_sorted = kept;
	builder->spans.size = kept * sizeof(struct code_span);
}

bool table_builder__first_gap(const struct table_builder *builder, uint32_t *start, uint32_t *end)
{
	size_t next = first_above(builder, *start);

	for (; next < builder->nr_sorted && span_at(builder, next)->start <= *start; next++)
		*start = span_at(builder, next)->end;
	if (next < builder->nr_sorted)
		*end = MIN(*end, span_at(builder, next)->start);
	return *start < *end;
}

/* The arrays of a table while they are filled; NULL while its rows are only counted. */
struct table_layout {
	struct unwind_table_header header;
	uint32_t *first_row;
	uint16_t *row_rule;
	uint8_t *row_start;
	uint32_t next_bucket;
	uint16_t last_rule;
};

static void lay_row(struct table_layout *layout, uint32_t place, uint16_t rule)
{
	uint32_t row = layout->header.nr_rows;

	if (rule == layout->last_rule)
		return;
	layout->last_rule = rule;
	layout->header.nr_rows++;
	if (!layout->first_row)
		return;
	place -= layout->header.start;
	while (layout->next_bucket <= place >> UNWIND_BUCKET_BITS)
		layout->first_row[layout->next_bucket++] = row;
	layout->row_rule[row] = rule;
	layout->row_start[row] = place;
}

static void lay_rows(const struct table_builder *builder, struct table_layout *layout)
{
	const struct table_row *rows = (const void *)builder->rows.data;

	layout->header.nr_rows = 0;
	for (size_t i = 0; i < builder->nr_sorted; i++) {
		const struct code_span *span = span_at(builder, i);

		for (uint32_t r = span->first_row;
		     r < span->first_row + span->nr_rows && rows[r].place < span->end; r++)
			lay_row(layout, rows[r].place, rows[r].rule);
		if (i + 1 == builder->nr_sorted || span[1].start != span->end)
			lay_row(layout, span->end, RULE_NONE);
	}
}

int table_builder__write(struct table_builder *builder, uint16_t machine, struct buf *block,
			 struct error *err)
{
	struct table_layout layout = { .header = { UNWIND_TABLE_MAGIC, UNWIND_TABLE_VERSION,
						   machine, .nr_broken = builder->nr_broken } };
	struct unwind_table_header *header = &layout.header;
	size_t size;

	prepare_rules(builder);
	if (builder->failure == ENOMEM)
		return error__oom(err);
	table_builder__sort(builder);
	if (builder->nr_sorted) {
		uint32_t end = span_at(builder, builder->nr_sorted - 1)->end;

		header->start = span_at(builder, 0)->start;
		header->nr_buckets = ((end - header->start) >> UNWIND_BUCKET_BITS) + 1;
	}
	header->nr_rules = builder->rules.size / sizeof(struct unwind_rule);
	lay_rows(builder, &layout);
	size = (header->nr_buckets + 1) * sizeof(uint32_t) + (size_t)header->nr_rows * 3;
	if (builder->failure ||
	    sizeof(*header) + builder->rules.size + size > UNWIND_TABLE_MAX_SIZE)
		return error__set(err, EFBIG, "it has more unwind data than a table can hold");

	buf__reserve(block, sizeof(*header) + builder->rules.size + size);
	buf__add(block, header, sizeof(*header));
	buf__add(block, builder->rules.data, builder->rules.size);
	if (block->failed)
		return error__oom(err);
	layout.first_row = (uint32_t *)(block->data + block->size);
	layout.row_rule = (uint16_t *)(layout.first_row + header->nr_buckets + 1);
	layout.row_start = (uint8_t *)(layout.row_rule + header->nr_rows);
	block->size += size;
	lay_rows(builder, &layout);
	while (layout.next_bucket <= header->nr_buckets)
		layout.first_row[layout.next_bucket++] = header->nr_rows;
	return 0;
}

void table_builder__release(struct table_builder *builder)
{
	buf__release(&builder->spans);
	buf__release(&builder->rows);
	buf__release(&builder->rules);
	free(builder->rule_hash);
}
