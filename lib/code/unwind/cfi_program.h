/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the call frame instructions of one function, and gives a table its rows. */
#pragma once

#include "code/unwind/arch.h"
#include "code/unwind/builder.h"
#include "code/unwind/leb128.h"

/* What the functions under one CIE share. */
struct cfi_common {
	const struct unwind_arch *arch;
	uint64_t code_factor, data_factor;
	uint64_t return_column;
	struct cursor instructions;
};

struct cfi_function {
	uint64_t address;
	uint32_t start, size; /* in the file */
	struct cursor instructions;
};

/* The builder's span must have begun. From a broken instruction on, there is no usable rule. */
void cfi_program__run(const struct cfi_common *common, const struct cfi_function *function,
		      struct table_builder *builder);
