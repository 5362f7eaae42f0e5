// SPDX-License-Identifier: GPL-2.0-only
/* A process's list of its generated code. */
#include <stdlib.h>

#include "code/symbols/jit/jit_table.h"
#include "code/symbols/symbol_lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jit_table table = { 0 };

	jit_table__begin_batch(&table, 0, 0, UINT64_MAX);
	jit_map__parse((const char *)data, size, &table.functions);
	if (jit_table__index(&table))
		abort();
	/* A line's first address goes to it, or to a later line that covers it. */
	for (size_t i = 0; i < table.functions.nr_symbols; i++) {
		const struct symbol *line = &table.functions.symbols[i];
		const struct symbol *found = jit_table__find(&table, line->start, JIT_NEVER).symbol;

		if (line->start != UINT64_MAX && (!found || found->name_at < line->name_at ||
						  line->start - found->start >= found->size))
			abort();
	}
	jit_table__release(&table);
	return 0;
}
