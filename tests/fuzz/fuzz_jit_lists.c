// SPDX-License-Identifier: GPL-2.0-only
/* A jitdump; and a perf map with the journal that the rest of the input dictates, or is. */
#include <string.h>

#include "base/cleanup.h"
#include "code/binaries/jit_journal.h"
#include "code/symbols/jit/jitdump.h"
#include "code/symbols/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is found covers the address, and is found again. */
static void check(struct jit_table *table)
{
	if (jit_table__index(table))
		abort();
	for (size_t i = 0; i < MIN(table->functions.nr_symbols, 64); i++) {
		uint64_t address = table->functions.symbols[i].start,
			 time = table->batches[i % table->nr_batches].from;
		struct jit_answer found = jit_table__find(table, address, time);

		if (found.symbol && address - found.symbol->start >= found.symbol->size)
			abort();
		jit_table__find(table, address, JIT_NEVER);
		if (jit_table__find(table, address, time).symbol != found.symbol)
			abort();
	}
	jit_table__release(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct buf list = { .data = (uint8_t *)data,
				  .size = strnlen((const char *)data, size) };
	autobuf struct buf journal = { 0 };
	struct jit_table table = { 0 };

	jitdump__parse(data, size, &table);
	check(&table);

	for (size_t at = list.size; at + 2 < MIN(size, list.size + 96); at += 3) {
		struct jit_entry entry = { JIT_SEEN, data[at + 1], data[at + 2], NULL };

		if (data[at] & 1)
			entry = (struct jit_entry){ JIT_REWRITTEN, entry.time,
						    MIN(entry.size, size), data };
		jit_journal__add(&journal, &entry);
	}
	buf__add(&journal, data, size);
	perf_map__parse(&list, &journal, &table);
	check(&table);
	return 0;
}
