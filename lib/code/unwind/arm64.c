// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>
#include <string.h>

#include "code/unwind/arch.h"

enum {
	X29 = 29,
	X30 = 30,
	SP = 31
};

#define EIGHT_FROM(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define IN_ORDER EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24)

static struct unwind_rule frameless_rule(int32_t pushed)
{
	struct unwind_rule rule = {
		.kind = RULE_CALL, .cfa_base = SP, .cfa_index = BASE_UNKNOWN, .cfa_offset = pushed
	};

	unwind_rule__restore(&rule, SLOT_RETURN_ADDRESS, (struct rule_value){ .base = X30 });
	return rule;
}

/* Compilers base the frame address on sp even where x29 is set, so the pair is the only sign. */
static bool has_frame_record(const struct unwind_rule *rule)
{
	struct rule_value fp = rule->slots[SLOT_FP], link = rule->slots[SLOT_RETURN_ADDRESS];

	return fp.load && link.load && fp.base == BASE_CFA && link.base == BASE_CFA &&
	       link.offset == fp.offset + 8;
}

/* Only the first entry, of 32 bytes, touches the stack: stp x16, x30, [sp, #-16]! */
static int plt_pushed(const uint8_t *plt, size_t size, size_t offset)
{
	for (size_t at = 0; offset < 32 && at + 4 <= offset && at + 4 <= size; at += 4)
		if (!memcmp(plt + at, "\xf0\x7b\xbf\xa9", 4))
			return 16;
	return 0;
}

/* Go keeps the return address at the very bottom of a frame, and x29 just below that. */
static struct unwind_rule go_rule(int32_t frame_size)
{
	struct unwind_rule rule = frameless_rule(frame_size);

	if (frame_size) {
		unwind_rule__restore(&rule, SLOT_RETURN_ADDRESS, (struct rule_value){ 0, SP, 1 });
		unwind_rule__restore(&rule, SLOT_FP, (struct rule_value){ -8, SP, 1 });
		rule.frame_record = true;
	}
	return rule;
}

const struct unwind_arch unwind_arm64 = {
	.names = { "aarch64", "arm64" },
	.machine = EM_AARCH64,
	.nr_registers = 32,
	.slot_registers = { NO_REGISTER, SP, X29, NO_REGISTER, NO_REGISTER, NO_REGISTER,
			    NO_REGISTER, NO_REGISTER },
	.scratch = 0x3ffff,
	.link = X30,
	.pc = NO_REGISTER,
	.perf_numbers = { IN_ORDER },
	.perf_pc = 32,
	/* Pointer authentication signs return addresses in the bits above these. */
	.address_mask = (UINT64_C(1) << 48) - 1,
	/* Past the siginfo, the start of the ucontext and the fault address. */
	.signal_offset = 128 + 176 + 8,
	.signal_words = { IN_ORDER },
	.signal_pc_word = 32,
	/* mov x8 or w8, #139; svc #0 */
	.sigreturn = { { "\x68\x11\x80\xd2\x01\0\0\xd4", 8 },
		       { "\x68\x11\x80\x52\x01\0\0\xd4", 8 } },
	/* nop; mov x0, x19 */
	.context_start = { "\x1f\x20\x03\xd5\xe0\x03\x13\xaa", 8 },
	.context_start_size = 16,
	.instruction_alignment = 4,
	.decode = arm64__decode,
	.frameless_rule = frameless_rule,
	.has_frame_record = has_frame_record,
	.plt_pushed = plt_pushed,
	.go_rule = go_rule,
};
