/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Works out rules from machine code that came without any, such as all of musl. It follows each
 * function from its first instruction, and keeps the result only if every path agrees on the depth
 * of the stack, and every return finds it empty.
 */
#pragma once

#include "code/unwind/sources.h"

/* Offsets in the file. */
struct code_gap {
	uint32_t start, end;
};

/* code runs from the start of the first gap to the end of the last. Adds a span for each. */
void code_flow__add_rules(struct table_maker *maker, const uint8_t *code,
			  const struct code_gap *gaps, size_t nr_gaps);
