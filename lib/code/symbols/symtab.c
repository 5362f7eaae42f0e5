// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/symtab.h"

#include <string.h>

#include "code/symbols/demangle.h"

#define PAGE 4096

void symtab__release(struct symtab *table)
{
	free(table->symbols);
	free(table->starts);
	free(table->owners);
	buf__release(&table->names);
	*table = (struct symtab){ 0 };
}

void symtab__add(struct symtab *table, struct symbol symbol, const char *name, size_t name_size)
{
	struct symbol *added = NULL;

	if (table->failed)
		return;
	symbol.name_at = table->names.size;
	buf__add(&table->names, name, name_size);
	buf__add_zeros(&table->names, 1);
	if (!table->names.failed && table->names.size <= UINT32_MAX)
		added = ARRAY_APPEND(table->symbols, table->nr_symbols);
	if (added)
		*added = symbol;
	table->failed = !added;
}

static int by_start(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->name_at < b->name_at ? -1 : 1;
}

static void sort(struct symtab *table)
{
	for (size_t i = 1; i < table->nr_symbols; i++) {
		if (by_start(&table->symbols[i - 1], &table->symbols[i]) > 0) {
			qsort(table->symbols, table->nr_symbols, sizeof(*table->symbols), by_start);
			return;
		}
	}
}

/* Fewer leading underscores, then the longer name. perf judges names as it shows them. */
static bool is_better_name(const char *name, const char *than)
{
	char name_text[DEMANGLED_MAX], than_text[DEMANGLED_MAX];

	if (strcmp(name, than) == 0)
		return false;
	name = demangle(name, name_text) ?: name;
	than = demangle(than, than_text) ?: than;
	if (strspn(name, "_") != strspn(than, "_"))
		return strspn(name, "_") < strspn(than, "_");
	return strlen(name) > strlen(than);
}

static bool is_better_alias(const struct symtab *table, const struct symbol *alias,
			    const struct symbol *than)
{
	if (!alias->size != !than->size)
		return alias->size;
	if (alias->binding != than->binding)
		return alias->binding > than->binding;
	return is_better_name(symtab__raw_name(table, alias), symtab__raw_name(table, than));
}

void symtab__sort(struct symtab *table)
{
	size_t kept = 0;

	sort(table);
	for (size_t i = 0; i < table->nr_symbols; i++) {
		struct symbol symbol = table->symbols[i];

		/* Of aliases without sizes only the last gains one, so it wins, as in perf. */
		if (!symbol.size && i + 1 < table->nr_symbols)
			symbol.size = table->symbols[i + 1].start - symbol.start;
		else if (!symbol.size)
			symbol.size = PAGE + -symbol.start % PAGE;

		if (!kept || table->symbols[kept - 1].start != symbol.start)
			table->symbols[kept++] = symbol;
		else if (is_better_alias(table, &symbol, &table->symbols[kept - 1]))
			table->symbols[kept - 1] = symbol;
	}
	table->nr_symbols = kept;
}

/* Sweeps upwards, stopping wherever a symbol starts or the owner ends: twice a symbol at most. */
static void cut_ranges(struct symtab *table, struct symbol **open)
{
	struct symbol *next = table->symbols, *end = next + table->nr_symbols, *owner = NULL;
	size_t nr_open = 0;

	while (next < end || owner) {
		uint64_t at = MIN(next < end ? next->start : UINT64_MAX,
				  owner ? symbol__end(owner) : UINT64_MAX);

		while (next < end && next->start == at)
			open[nr_open++] = next++;
		while (nr_open && symbol__end(open[nr_open - 1]) <= at)
			nr_open--;
		owner = nr_open ? open[nr_open - 1] : NULL;
		table->starts[table->nr_ranges] = at;
		table->owners[table->nr_ranges++] = owner;
	}
}

int symtab__index(struct symtab *table)
{
	autofree struct symbol **open = NULL;

	if (table->failed)
		return -ENOMEM;
	if (!table->nr_symbols)
		return 0;
	open = reallocarray(NULL, table->nr_symbols, sizeof(*open));
	table->starts = reallocarray(NULL, table->nr_symbols, 2 * sizeof(*table->starts));
	table->owners = reallocarray(NULL, table->nr_symbols, 2 * sizeof(*table->owners));
	if (!open || !table->starts || !table->owners)
		return -ENOMEM;

	sort(table);
	for (size_t i = 0; i < table->nr_symbols; i++)
		table->symbols[i].raw = symtab__raw_name(table, &table->symbols[i]);
	cut_ranges(table, open);
	return 0;
}

/* How many ranges start at or before the address. */
static size_t ranges_until(const struct symtab *table, uint64_t address)
{
	size_t first = 0;

	if (!table->nr_ranges || address < table->starts[0])
		return 0;
	for (size_t count = table->nr_ranges; count > 1; count -= count / 2)
		first += table->starts[first + count / 2] <= address ? count / 2 : 0;
	return first + 1;
}

struct symbol *symtab__find(const struct symtab *table, uint64_t address)
{
	size_t count = ranges_until(table, address);

	return count ? table->owners[count - 1] : NULL;
}

struct symbol *symtab__next(const struct symtab *table, uint64_t address)
{
	size_t count = ranges_until(table, address);

	return count < table->nr_ranges ? table->owners[count] : NULL;
}
