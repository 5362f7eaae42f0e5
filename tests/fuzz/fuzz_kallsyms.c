// SPDX-License-Identifier: GPL-2.0-only
/* A saved list of the kernel's symbols. */
#include <stdlib.h>

#include "code/symbols/symbol_lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct kallsyms_filter filters[] = {
		{ .reference = "_text" },
		{ .module = "[m]", .base = 0x100 },
	};

	for (size_t i = 0; i < sizeof(filters) / sizeof(*filters); i++) {
		struct symtab table = { 0 };

		kallsyms__parse((const char *)data, size, &filters[i], &table);
		symtab__sort(&table);
		if (symtab__index(&table))
			abort();
		for (struct symbol *each = table.symbols; table.nr_symbols--; each++) {
			if (each->start != UINT64_MAX && symtab__find(&table, each->start) != each)
				abort();
		}
		symtab__release(&table);
	}
	return 0;
}
