// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/go_symbols.h"

#include "code/unwind/go_table.h"

#define GO_NAME_MAX 4096
/* Of one value in one function. */
#define MAX_RUNS (1 << 20)
#define FUNCTIONS_TO_CHECK 64
#define MAX_INLINE_TREE (1 << 20)

struct go_lines {
	struct go_table table;
	struct elf_part trees; /* of inlined calls; empty if they were not found */
};

struct inlined_call {
	const char *function;
	uint32_t site; /* an instruction of the outer function that has the call's line */
};

bool go_symbols__add(struct symtab *symbols, const struct elf_file *elf)
{
	__attribute__((cleanup(go_table__release))) struct go_table table = { 0 };
	size_t before = symbols->nr_symbols, name_bytes = 0;
	struct go_function function;
	struct error ignored;

	if (go_table__read(&table, elf, &ignored))
		return false;
	for (uint64_t i = 0; i < table.header.nr_functions; i++) {
		size_t size;

		if (!go_table__function(&table, i, &function) || !*function.name)
			continue;
		size = strnlen(function.name, GO_NAME_MAX);
		/* Only a broken table has more than it can hold. */
		name_bytes += size;
		if (name_bytes > table.part.bytes.size)
			break;
		symtab__add(symbols,
			    (struct symbol){ .start = function.start,
					     .size = function.size,
					     .binding = SYMBOL_GLOBAL },
			    function.name, size);
	}
	symtab__sort(symbols);
	return symbols->nr_symbols > before;
}

static uint32_t value_at(const struct go_table *table, uint32_t values_offset, uint64_t place)
{
	struct go_values values = go_values__begin(table, values_offset);

	for (size_t i = 0; i < MAX_RUNS && go_values__next(&values); i++)
		if (place < values.end)
			return values.value;
	return UINT32_MAX;
}

static size_t size_of_call(const struct go_table *table)
{
	return table->before_1_20 ? 20 : 16;
}

static bool read_call(const struct go_table *table, struct cursor tree,
		      const struct go_function *outer, uint32_t index, struct inlined_call *call)
{
	const char *before;
	uint32_t name;

	cursor__array(&tree, index, size_of_call(table));
	cursor__take(&tree, table->before_1_20 ? 12 : 4);
	name = cursor__u32(&tree);
	call->site = cursor__u32(&tree);
	call->function = go_table__text(table, table->header.names, name);
	before = name ? go_table__text(table, table->header.names, name - 1) : "";
	return !tree.overrun && name < table->header.units - table->header.names &&
	       *call->function && !*before && call->site < outer->size;
}

/* A function's first inlined call has a name, and lies in code that was not itself inlined. */
static bool has_trees_at(const struct go_table *table, const struct elf_file *elf, uint64_t base)
{
	autopart struct elf_part tree = { 0 };
	size_t checked = 0, with_site = 0;
	struct go_function function;
	struct inlined_call call;
	struct error ignored;

	for (uint64_t i = 0; i < table->header.nr_functions && checked < FUNCTIONS_TO_CHECK; i++) {
		if (!go_table__function(table, i, &function) || function.inline_tree == GO_NO_DATA)
			continue;
		if (elf_file__read_loaded(elf, base + function.inline_tree, size_of_call(table),
					  &tree, &ignored) ||
		    !read_call(table, elf_part__at(&tree, 0), &function, 0, &call) ||
		    value_at(table, function.inline_indexes, call.site) != UINT32_MAX)
			return false;
		checked++;
		with_site += call.site > 0;
	}
	return with_site; /* which zeros have not */
}

static void read_trees(struct go_lines *lines, const struct elf_file *elf)
{
	const struct go_table *table = &lines->table;
	struct go_function function;
	struct error ignored;
	uint64_t last = 0;

	for (uint64_t i = 0; i < table->header.nr_functions; i++)
		if (go_table__function(table, i, &function) && function.inline_tree != GO_NO_DATA)
			last = MAX(last, function.inline_tree);
	for (size_t i = 0; i < GO_DATA_BASES; i++) {
		if (!has_trees_at(table, elf, table->data_bases[i]))
			continue;
		if (elf_file__read_loaded(elf, table->data_bases[i], last + MAX_INLINE_TREE,
					  &lines->trees, &ignored))
			elf_part__release(&lines->trees);
		return;
	}
}

struct go_lines *go_lines__read(const struct elf_file *elf)
{
	CLEANUP(go_lines__free) struct go_lines *lines = calloc(1, sizeof(*lines));
	struct error ignored;

	if (!lines || go_table__read(&lines->table, elf, &ignored) ||
	    !lines->table.header.nr_functions)
		return NULL;
	read_trees(lines, elf);
	return TAKE_PTR(lines);
}

void go_lines__free(struct go_lines *lines)
{
	if (!lines)
		return;
	go_table__release(&lines->table);
	elf_part__release(&lines->trees);
	free(lines);
}

static struct source_frame frame_at(const struct go_table *table, const struct go_function *outer,
				    const char *function, uint64_t place)
{
	uint32_t file = value_at(table, outer->files, place);
	uint32_t line = value_at(table, outer->lines, place);
	struct cursor unit = go_table__at(table, table->header.units,
					  ((uint64_t)outer->unit + file) * sizeof(uint32_t));
	uint32_t name = cursor__u32(&unit);

	if (file == UINT32_MAX || line == UINT32_MAX || unit.overrun)
		return (struct source_frame){ .function = function };
	return (struct source_frame){ .function = function,
				      .file = go_table__text(table, table->header.files, name),
				      .line = line };
}

size_t go_lines__find(const struct go_lines *lines, uint64_t address,
		      struct source_frame frames[MAX_SOURCE_FRAMES])
{
	const struct go_table *table = &lines->table;
	uint32_t index, inner = UINT32_MAX;
	struct go_function outer;
	struct inlined_call call;
	size_t count = 0;
	uint64_t place;

	if (!go_table__function_at(table, address, &outer) || !outer.lines)
		return 0;
	place = address - outer.start;
	while ((index = value_at(table, outer.inline_indexes, place)) != UINT32_MAX) {
		/* A call comes after the one that it lies in. The line is not the outer one's. */
		if (index >= inner || count == MAX_SOURCE_FRAMES - 1 ||
		    !read_call(table, elf_part__at(&lines->trees, outer.inline_tree), &outer, index,
			       &call)) {
			frames[count] = (struct source_frame){ .function = outer.name };
			return count + 1;
		}
		frames[count++] = frame_at(table, &outer, call.function, place);
		place = call.site;
		inner = index;
	}
	frames[count] = frame_at(table, &outer, outer.name, place);
	return count + 1;
}
