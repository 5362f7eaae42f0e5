/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between architectures. Registers have their DWARF numbers, unless perf's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "code/unwind/instruction.h"
#include "code/unwind/rule.h"

#define NO_REGISTER 0xff

struct code_pattern {
	const char *bytes;
	size_t size;
};

struct unwind_arch {
	const char *names[2];
	uint16_t machine; /* EM_* */
	unsigned int nr_registers;
	uint8_t slot_registers[NR_RULE_SLOTS]; /* the return address has none */
	/*
	 * Those that a call may change. If a rule uses one across a call, as OpenSSL's assembly
	 * does, then the callee has left it alone.
	 */
	uint32_t scratch;
	uint8_t link; /* where a call leaves the return address, if any */
	uint8_t pc;   /* what expressions call it, if they can */
	uint8_t perf_numbers[UNWIND_REGISTERS];
	uint8_t perf_pc;
	uint64_t address_mask;

	/* The signal frame: its saved registers in words, from this far above the stack pointer. */
	unsigned int signal_offset;
	uint8_t signal_words[UNWIND_REGISTERS];
	uint8_t signal_pc_word;

	/* The frame record lies at the very top of its frame, and so gives the caller's sp. */
	bool record_gives_sp;

	/* The rest serves the table maker. */
	struct code_pattern sigreturn[2];
	struct code_pattern context_start; /* where glibc has makecontext()'s function return */
	unsigned int context_start_size;
	unsigned int instruction_alignment;
	bool (*decode)(const uint8_t *code, size_t size, struct instruction *instruction);
	/* The rule for a function that has put this many bytes on the stack since it was called. */
	struct unwind_rule (*frameless_rule)(int32_t pushed);
	/* Whether a rule of a function that calls others shows that it keeps a frame record. */
	bool (*has_frame_record)(const struct unwind_rule *rule);
	/* The bytes that a PLT has pushed when it gets to an offset; or -1 for an unknown form. */
	int (*plt_pushed)(const uint8_t *plt, size_t size, size_t offset);
	/* The rule for a Go function whose frame has this size. */
	struct unwind_rule (*go_rule)(int32_t frame_size);
};

extern const struct unwind_arch unwind_x86_64, unwind_arm64;

const struct unwind_arch *unwind_arch__of_machine(uint16_t machine);
