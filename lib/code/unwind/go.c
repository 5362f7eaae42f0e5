// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rules from Go's own table of frame sizes. By frame pointers alone, a function that has no frame
 * would seem to be called by its caller's caller.
 */
#include <string.h>

#include "code/unwind/go_table.h"
#include "code/unwind/sources.h"

/* On x86-64, crosscall2 makes a frame record by hand. From Go 1.21 the assembler adds another. */
#define TWICE_FRAMED_SIZE 80

static bool is_named(const struct go_function *function, const char *name)
{
	return !strcmp(function->name, name);
}

static enum go_frame frame_of(const struct go_function *function, uint32_t size)
{
	if (size && is_named(function, "runtime.cgocallback"))
		return GO_CALLBACK;
	if (is_named(function, "runtime.asmcgocall"))
		return GO_CALL_OF_C;
	if (is_named(function, "runtime.systemstack_switch"))
		return GO_SWITCHED_OUT;
	return size == TWICE_FRAMED_SIZE && is_named(function, "crosscall2") ? GO_TWO_RECORDS :
									       GO_FRAME;
}

static void add_frame_sizes(struct table_maker *maker, const struct go_function *function,
			    struct go_values sizes, uint32_t start)
{
	while (sizes.end < function->size && go_values__next(&sizes) &&
	       table_builder__work(&maker->builder, 1)) {
		struct unwind_rule rule = { .kind = RULE_INEXPRESSIBLE };

		if (sizes.value < INT32_MAX / 2)
			rule = maker->arch->go_rule(sizes.value);
		rule.go = frame_of(function, sizes.value);
		table_builder__add_row(&maker->builder, start + sizes.start, &rule);
	}
}

static enum rule_kind kind_of(const struct go_function *function)
{
	/* Go's own tracebacks end at a signal handler, but no thread begins there. */
	if (is_named(function, "runtime.sigtramp") || is_named(function, "runtime.cgocallback") ||
	    is_named(function, "runtime.asmcgocall"))
		return RULE_CALL;
	if (is_named(function, "runtime.sigreturn") ||
	    is_named(function, "runtime.sigreturn__sigaction"))
		return RULE_SIGNAL;
	/* The scheduler begins at mcall, whose goroutine may by now run on another thread. */
	if (function->flags & GO_FLAG_TOP_FRAME || is_named(function, "runtime.mcall"))
		return RULE_ENTRY;
	return function->flags & GO_FLAG_WRITES_SP ? RULE_STACK_SWITCH : RULE_CALL;
}

static void add_function(struct table_maker *maker, const struct go_table *table,
			 const struct go_function *function, uint32_t start)
{
	uint32_t end = start + function->size;
	enum rule_kind kind = kind_of(function);

	/* C code that Go's linker has taken in has no sizes. */
	if (!function->frame_sizes)
		return;
	/* A handler returns to the very start, and a return address is looked up a byte earlier. */
	if (kind != RULE_CALL)
		table_builder__add_span(&maker->builder, start - (kind == RULE_SIGNAL), end, kind);
	else if (table_builder__begin_span(&maker->builder, start, end))
		add_frame_sizes(maker, function, go_values__begin(table, function->frame_sizes),
				start);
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
