/* SPDX-License-Identifier: GPL-2.0-only */
/* The places that a table's rules come from. Each adds only to code that has no rules yet. */
#pragma once

#include "code/elf/elf_file.h"
#include "code/unwind/arch.h"
#include "code/unwind/builder.h"

struct table_maker {
	const struct unwind_arch *arch;
	const struct elf_file *elf;
	const struct elf_file *debug_elf; /* may be NULL */
	struct table_builder builder;
};

/* cfi.c */
int add_eh_frame_rules(struct table_maker *maker, struct error *err);
int add_debug_frame_rules(struct table_maker *maker, struct error *err);

typedef void function_visit(void *context, uint64_t start, uint64_t size);
/* Gives each function of .eh_frame, at the linker's address. False if that is broken. */
bool eh_frame__list(const struct elf_file *elf, function_visit *visit, void *context);

/* go.c */
int add_go_rules(struct table_maker *maker, struct error *err);

/* stubs.c */
int add_plt_rules(struct table_maker *maker, struct error *err);
int add_entry_rule(struct table_maker *maker, struct error *err);
/* If a function is where glibc's coroutines begin, which its own rules do not say. */
bool add_context_start(struct table_maker *maker, uint32_t start, uint64_t size);

/* gaps.c */
int add_signal_rules(struct table_maker *maker, struct error *err);
int add_inferred_rules(struct table_maker *maker, struct error *err);

/* code_flow.c */

/* Offsets in the file. */
struct code_gap {
	uint32_t start, end;
};

/* code runs from the start of the first gap to the end of the last. Adds a span for each. */
void code_flow__add_rules(struct table_maker *maker, const uint8_t *code,
			  const struct code_gap *gaps, size_t nr_gaps);
