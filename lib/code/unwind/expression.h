/* SPDX-License-Identifier: GPL-2.0-only */
/* Reduces a DWARF expression to a sum, so that the unwinder runs no program from a binary. */
#pragma once

#include "code/unwind/arch.h"
#include "code/unwind/leb128.h"

/* base + 8 * index + offset; with load, the word that is stored there + addend. */
struct flat_expression {
	uint8_t base, index; /* BASE_UNKNOWN for none */
	bool load;
	uint64_t offset, addend;
};

struct expression_context {
	const struct unwind_arch *arch;
	bool starts_with_cfa;
	uint64_t pc;
	bool used_pc; /* set if the result may differ at another address, as in a PLT */
};

/* False if it has no such form. */
bool expression__flatten(struct cursor code, struct expression_context *context,
			 struct flat_expression *result);
