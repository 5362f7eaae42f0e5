// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/symtab.h"

#include <string.h>

#include "base/hash.h"
#include "code/symbols/demangle.h"

#define PAGE 4096
#define DIGITS 4096

struct fetched_symbol {
	UT_hash_handle hh;
	uint32_t index;
	struct symbol symbol;
	char name[];
};

void symtab__add(struct symtab *table, struct symbol symbol, const char *name, size_t name_size)
{
	char *text = table->failed ? NULL : buf__reserve(&table->names, name_size + 1);
	struct symbol *added = NULL;

	symbol.name_at = table->names.size;
	if (text) {
		*(char *)mempcpy(text, name, name_size) = '\0';
		table->names.size += name_size + 1;
	}
	if (text && table->names.size <= UINT32_MAX)
		added = ARRAY_APPEND(table->symbols, table->nr_symbols);
	if (added)
		*added = symbol;
	table->failed = !added;
}

static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, int shift)
{
	uint32_t places[DIGITS] = { 0 }, before = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i].start >> shift & (DIGITS - 1)]++;
	for (size_t digit = 0; digit < DIGITS; digit++)
		before += TAKE(places[digit], before);
	for (size_t i = 0; i < count; i++)
		to[places[from[i].start >> shift & (DIGITS - 1)]++] = from[i];
}

/* A radix sort, several times as fast as qsort(). Those with one start keep their order. */
static void sort(struct symtab *table)
{
	struct symbol *from = table->symbols, *to;
	autofree struct symbol *spare = NULL;
	size_t count = table->nr_symbols;
	uint64_t differing = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		differing |= from[i].start ^ from->start;
		sorted &= from[i - 1].start <= from[i].start;
	}
	if (sorted)
		return;
	to = spare = reallocarray(NULL, count, sizeof(*spare));
	table->failed |= !spare;
	while (spare && differing) {
		int shift = __builtin_ctzll(differing);

		sort_by_digit(from, to, count, shift);
		differing &= ~((uint64_t)(DIGITS - 1) << shift);
		to = TAKE(from, to);
	}
	if (from == spare)
		memcpy(to, from, count * sizeof(*to));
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

		symbol.stretched |= !symbol.size;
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
		table->owners[table->nr_ranges++] = owner ? owner - table->symbols + 1 : 0;
	}
}

int symtab__index(struct symtab *table)
{
	autofree struct symbol **open = NULL;

	sort(table);
	if (table->failed)
		return -ENOMEM;
	if (!table->nr_symbols)
		return 0;
	open = reallocarray(NULL, table->nr_symbols, sizeof(*open));
	table->starts = reallocarray(NULL, table->nr_symbols, 2 * sizeof(*table->starts));
	table->owners = reallocarray(NULL, table->nr_symbols, 2 * sizeof(*table->owners));
	if (!open || !table->starts || !table->owners)
		return -ENOMEM;

	for (size_t i = 0; i < table->nr_symbols; i++)
		table->symbols[i].raw = symtab__raw_name(table, &table->symbols[i]);
	cut_ranges(table, open);
	return 0;
}

size_t symtab__bytes(const struct symtab *table)
{
	if (table->file)
		return 0;
	return table->nr_symbols * sizeof(*table->symbols) + table->names.size +
	       table->nr_ranges * (sizeof(*table->starts) + sizeof(*table->owners));
}

static void free_arrays(struct symtab *table)
{
	free(TAKE_PTR(table->symbols));
	free(TAKE_PTR(table->starts));
	free(TAKE_PTR(table->owners));
	buf__release(&table->names);
}

void symtab__release(struct symtab *table)
{
	free_arrays(table);
	HASH_FREE_ALL(table->fetched);
	*table = (struct symtab){ 0 };
}

bool symtab__move(struct symtab *table, struct table_file *file)
{
	const struct table_array arrays[] = {
		{ table->symbols, table->nr_symbols * sizeof(*table->symbols), &table->symbols_at },
		{ table->names.data, table->names.size, &table->names_at },
		{ table->starts, table->nr_ranges * sizeof(*table->starts), &table->starts_at },
		{ table->owners, table->nr_ranges * sizeof(*table->owners), &table->owners_at },
	};

	if (!table->nr_symbols || !table_file__add(file, arrays, ARRAY_SIZE(arrays)))
		return false;
	free_arrays(table);
	table->file = file;
	return true;
}

static struct symbol *find_fetched(const struct symtab *table, uint32_t index)
{
	struct fetched_symbol *fetched;

	HASH_FIND(hh, table->fetched, &index, sizeof(index), fetched);
	return fetched ? &fetched->symbol : NULL;
}

struct symbol symtab__copy(const struct symtab *table, size_t index, struct buf *name)
{
	const struct symbol *fetched = find_fetched(table, index);
	struct symbol symbol = fetched ? *fetched : symtab__peek(table, index);

	if (fetched || !table->file)
		return symbol;
	name->size = 0;
	table_file__read_text(table->file, table->names_at + symbol.name_at, name);
	if (name->failed)
		table->file->error = ENOMEM;
	symbol.raw = name->failed ? "" : (char *)name->data;
	return symbol;
}

static struct symbol *fetch(struct symtab *table, uint32_t index)
{
	autobuf struct buf name = { 0 };
	struct symbol symbol = symtab__copy(table, index, &name);
	size_t size = strlen(symbol.raw) + 1;
	struct fetched_symbol *fetched = malloc(sizeof(*fetched) + size);

	if (!fetched) {
		table->file->error = ENOMEM;
		return NULL;
	}
	symbol.raw = memcpy(fetched->name, symbol.raw, size);
	fetched->symbol = symbol;
	fetched->index = index;
	HASH_ADD(hh, table->fetched, index, sizeof(index), fetched);
	return &fetched->symbol;
}

struct symbol *symtab__symbol(struct symtab *table, size_t index)
{
	if (!table->file)
		return &table->symbols[index];
	return find_fetched(table, index) ?: fetch(table, index);
}

static uint64_t start_of(const struct symtab *table, size_t range)
{
	return TABLE_ELEMENT(table->file, table->starts_at, table->starts, range);
}

static struct symbol *owner_of(struct symtab *table, size_t range)
{
	uint32_t owner = TABLE_ELEMENT(table->file, table->owners_at, table->owners, range);

	return owner ? symtab__symbol(table, owner - 1) : NULL;
}

/* How many ranges start at or before the address. */
static size_t ranges_until(const struct symtab *table, uint64_t address)
{
	size_t first = 0;

	if (!table->nr_ranges || address < start_of(table, 0))
		return 0;
	for (size_t count = table->nr_ranges; count > 1; count -= count / 2)
		first += start_of(table, first + count / 2) <= address ? count / 2 : 0;
	return first + 1;
}

struct symbol *symtab__find(struct symtab *table, uint64_t address)
{
	size_t count = ranges_until(table, address);

	return count ? owner_of(table, count - 1) : NULL;
}

uint64_t symtab__edge(const struct symtab *table, uint64_t address)
{
	size_t count = ranges_until(table, address);

	return count ? start_of(table, count - 1) : 0;
}

struct symbol *symtab__next(struct symtab *table, uint64_t address)
{
	size_t count = ranges_until(table, address);

	return count < table->nr_ranges ? owner_of(table, count) : NULL;
}
