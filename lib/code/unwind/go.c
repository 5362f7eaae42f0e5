// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rules from Go's own table of frame sizes. By frame pointers alone, a function that has no frame
 * would seem to be called by its caller's caller.
 */
#include <string.h>

#include "code/unwind/go_table.h"
#include "code/unwind/sources.h"

static void add_frame_sizes(struct table_maker *maker, struct go_values sizes, uint32_t start,
			    uint32_t size)
{
	while (sizes.end < size && go_values__next(&sizes) &&
	       table_builder__work(&maker->builder, 1)) {
		struct unwind_rule rule = { .kind = RULE_INEXPRESSIBLE };

		if (sizes.value < INT32_MAX / 2)
			rule = maker->arch->go_rule(sizes.value);
		table_builder__add_row(&maker->builder, start + sizes.start, &rule);
	}
}

static void add_function(struct table_maker *maker, const struct go_table *table,
			 const struct go_function *function, uint32_t start)
{
	uint32_t end = start + function->size;

	/* C code that Go's linker has taken in has no sizes. */
	if (!function->frame_sizes)
		return;
	/* The goroutine that called mcall may by now be running on another thread. */
	if (function->flags & GO_FLAG_TOP_FRAME || !strcmp(function->name, "runtime.mcall"))
		table_builder__add_span(&maker->builder, start, end, RULE_ENTRY);
	else if (function->flags & GO_FLAG_WRITES_SP)
		table_builder__add_span(&maker->builder, start, end, RULE_STACK_SWITCH);
	else if (table_builder__begin_span(&maker->builder, start, end))
		add_frame_sizes(maker, go_values__begin(table, function->frame_sizes), start,
				function->size);
}

int add_go_rules(struct table_maker *maker, struct error *err)
{
	struct go_function function;
	struct go_table table;
	int ret = go_table__read(&table, maker->elf, err);
	uint32_t start;

	for (uint64_t i = 0; i < table.header.nr_functions &&
			     table_builder__work(&maker->builder, 1 + maker->elf->header.e_phnum);
	     i++)
		if (go_table__function(&table, i, &function) &&
		    elf_file__code_offset(maker->elf, function.start, function.size, &start))
			add_function(maker, &table, &function, start);
	go_table__release(&table);
	return ret;
}
