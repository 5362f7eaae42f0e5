/* SPDX-License-Identifier: GPL-2.0-only */
/* How to find the caller from one instruction. Registers have their DWARF numbers. */
#pragma once

#include <stdint.h>

#define UNWIND_REGISTERS 32

enum rule_kind {
	RULE_NONE,	    /* nothing is known of this code */
	RULE_CALL,	    /* the only kind that uses the other fields */
	RULE_ENTRY,	    /* a thread begins here */
	RULE_SIGNAL,	    /* the kernel's signal frame lies at the stack pointer */
	RULE_STACK_SWITCH,  /* the caller may be on another stack, which the frame pointer finds */
	RULE_INEXPRESSIBLE, /* the binary has a rule, but it is broken or has no flat form */
	NR_RULE_KINDS
};

enum go_frame {
	GO_NONE,
	GO_FRAME,
	/* C has called Go. The frame pointer leads to C's stack, and the rule past all C frames. */
	GO_CALLBACK,
	GO_CALL_OF_C,	 /* the rule holds on the goroutine's stack, which the frame has left */
	GO_SWITCHED_OUT, /* stands for such a frame on the goroutine's stack */
	GO_TWO_RECORDS,	 /* the inner one has no return address */
};

/* The caller's registers that a rule can restore: those that later rules may be based on. */
enum rule_slot {
	SLOT_RETURN_ADDRESS,
	SLOT_SP,
	SLOT_FP,
	NR_RULE_SLOTS = 8
};

enum {
	BASE_CFA = UNWIND_REGISTERS,
	BASE_UNKNOWN,
};

/* base + offset, or the word that is stored there. */
struct rule_value {
	int32_t offset : 24;
	uint32_t base : 7;
	uint32_t load : 1;
};

#define RULE_VALUE_MAX_OFFSET ((1 << 23) - 1)

/* It has no padding, so that it can be hashed and stored. */
struct unwind_rule {
	uint8_t kind;
	uint8_t restored;     /* a bit for each slot that has a value; the others do not change */
	uint8_t frame_record; /* fp points at the caller's fp and the return address */
	/* The frame address is base + 8 * index + offset; with load, the word there + addend. */
	uint8_t cfa_base;
	uint8_t cfa_index; /* BASE_UNKNOWN for none */
	uint8_t cfa_load;
	uint8_t go;	     /* enum go_frame */
	uint8_t is_inferred; /* from the instructions, as the binary has no rule here */
	int32_t cfa_offset;
	int32_t cfa_addend;
	struct rule_value slots[NR_RULE_SLOTS];
};

static inline void unwind_rule__restore(struct unwind_rule *rule, unsigned int slot,
					struct rule_value value)
{
	rule->restored |= 1 << slot;
	rule->slots[slot] = value;
}

static inline struct rule_value rule_value__saved_at(int32_t offset_from_cfa)
{
	return (struct rule_value){ offset_from_cfa, BASE_CFA, 1 };
}
