/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Collects the rows of functions in any order, from sources of falling trust, and lays them out as
 * a table. Places are offsets in the file. A failure sticks, so that one check serves many calls.
 */
#pragma once

#include "base/buf.h"
#include "code/unwind/rule.h"

/* A function, or any other run of code whose rows were added together. */
struct code_span {
	uint32_t start, end;
	uint32_t first_row, nr_rows;
};

/* It starts zeroed. */
struct table_builder {
	struct buf spans, rows, rules;
	size_t nr_sorted;    /* these spans are sorted, and overlap nowhere */
	uint16_t *rule_hash; /* indexes of rules; 0 is free */
	uint64_t work;
	uint32_t nr_broken;
	int failure; /* ENOMEM or EFBIG */
};

void table_builder__release(struct table_builder *builder);

/* Counts steps that a crafted binary could repeat without end. False once it is time to stop. */
static inline bool table_builder__work(struct table_builder *builder, uint64_t steps)
{
	/* Chromium takes a tenth of this. */
	builder->work += steps;
	if (builder->work > UINT64_C(256) << 20)
		builder->failure = EFBIG;
	return !builder->failure;
}

/* False if a sorted span covers any of it, or after a failure. */
bool table_builder__begin_span(struct table_builder *builder, uint32_t start, uint32_t end);
/* The rule holds from here on. A row at or before the last one's place replaces it. */
void table_builder__add_row(struct table_builder *builder, uint32_t place,
			    const struct unwind_rule *rule);
/* A span with one rule, which needs only its kind. */
void table_builder__add_span(struct table_builder *builder, uint32_t start, uint32_t end,
			     enum rule_kind kind);

/* Ends a source, so that later ones only fill what it has left. */
void table_builder__sort(struct table_builder *builder);
/* Narrows a range to its first part that no sorted span covers. False if there is none. */
bool table_builder__first_gap(const struct table_builder *builder, uint32_t *start, uint32_t *end);

int table_builder__write(struct table_builder *builder, uint16_t machine, struct buf *block,
			 struct error *err);
