/* SPDX-License-Identifier: GPL-2.0-only */
/* What one machine instruction does to the flow of control, and to the stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_flow {
	FLOW_NEXT,
	FLOW_PADDING, /* goes on too, but no function begins with it */
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

enum stack_change {
	SP_GROWS,   /* by amount, which is mostly 0 */
	SP_FROM_FP, /* sp = fp + amount */
	SP_UNKNOWN, /* it gets some other value */
	FP_FROM_SP, /* fp = sp + amount */
	FP_CLEARED,
};

struct instruction {
	uint8_t size;
	enum instruction_flow flow;
	/* From this instruction to where it goes; or, with FLOW_NEXT, to the address it takes. */
	bool has_target;
	int64_t target;

	enum stack_change change;
	int64_t amount;
	/* It stores these registers this far above sp, as that is afterwards. */
	bool saves_fp, saves_link;
	int64_t fp_place, link_place;
};

/* False if the bytes are no instruction. */
bool x86_64__decode(const uint8_t *code, size_t size, struct instruction *instruction);
bool arm64__decode(const uint8_t *code, size_t size, struct instruction *instruction);
