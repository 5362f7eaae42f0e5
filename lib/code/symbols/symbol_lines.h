/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses the two lists of symbols that are text. Lines that make no sense are skipped. */
#pragma once

#include "code/symbols/symtab.h"

struct kallsyms_filter {
	const char *module;    /* keeps the lines that end in this "[name]", or the core kernel's */
	uint64_t base;	       /* is taken off each address */
	const char *reference; /* a symbol whose address is wanted, whatever its type */
};

/* Adds the functions of "ADDRESS TYPE NAME [MODULE]". Returns the reference's address, or 0. */
uint64_t kallsyms__parse(const char *text, size_t size, const struct kallsyms_filter *filter,
			 struct symtab *table);

/* Adds the functions of a perf-PID.map, whose lines are "ADDRESS SIZE NAME". */
void jit_map__parse(const char *text, size_t size, struct symtab *table);
