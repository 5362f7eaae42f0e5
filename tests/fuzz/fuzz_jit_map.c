// SPDX-License-Identifier: GPL-2.0-only
/* A process's list of its generated code. */
#include <stdlib.h>

#include "code/symbols/symbol_lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct symtab table = { 0 };

	jit_map__parse((const char *)data, size, &table);
	if (symtab__index(&table, SYMTAB_LATER_WINS))
		abort();
	/* A line's first address goes to it, or to a later line that covers it. */
	for (size_t i = 0; i < table.nr_symbols; i++) {
		const struct symbol *line = &table.symbols[i];
		const struct symbol *found = symtab__find(&table, line->start);

		if (line->start != UINT64_MAX && (!found || found->name_at < line->name_at ||
						  line->start - found->start >= found->size))
			abort();
	}
	symtab__release(&table);
	return 0;
}
