// SPDX-License-Identifier: GPL-2.0-only
#include <elf.h>
#include <string.h>

#include "code/unwind/arch.h"

enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R12 = 12,
	RIP = 16
};

static struct unwind_rule frameless_rule(int32_t pushed)
{
	struct unwind_rule rule = { .kind = RULE_CALL,
				    .cfa_base = RSP,
				    .cfa_index = BASE_UNKNOWN,
				    .cfa_offset = pushed + 8 };

	unwind_rule__restore(&rule, SLOT_RETURN_ADDRESS, rule_value__saved_at(-8));
	return rule;
}

static bool has_frame_record(const struct unwind_rule *rule)
{
	struct rule_value fp = rule->slots[SLOT_FP];

	/* A function that realigns its stack makes a copy of the record, and says so. */
	if (fp.load && fp.base == RBP)
		return !fp.offset;
	return rule->cfa_base == RBP && rule->cfa_offset == 16 && !rule->cfa_load && fp.load &&
	       fp.base == BASE_CFA && fp.offset == -16;
}

/* Entries have 16 bytes, or 8 if they only jump. Those that bind lazily push once, then jump. */
static int plt_pushed(const uint8_t *plt, size_t size, size_t offset)
{
	const uint8_t *entry = plt + (offset & ~(size_t)15);
	size_t within = offset & 15, at = 0;

	if ((size_t)(entry - plt) + 16 > size)
		return size % 8 ? -1 : 0;
	if (!memcmp(entry, "\xf3\x0f\x1e\xfa", 4))
		at = 4;
	/* The first entry is jumped to by the others, after their push. */
	if (!memcmp(entry + at, "\xff\x35", 2))
		return within < at + 6 ? 8 : 16;
	if (entry[at] == 0x68)
		return within < at + 5 ? 0 : 8;
	at += entry[at] == 0xf2;
	if (memcmp(entry + at, "\xff\x25", 2) != 0)
		return -1;
	return entry[at + 6] == 0x68 && within >= at + 11 ? 8 : 0;
}

static struct unwind_rule go_rule(int32_t frame_size)
{
	struct unwind_rule rule = frameless_rule(frame_size);

	if (frame_size) {
		unwind_rule__restore(&rule, SLOT_FP, rule_value__saved_at(-16));
		rule.frame_record = true;
	}
	return rule;
}

const struct unwind_arch unwind_x86_64 = {
	.names = { "x86_64", "amd64" },
	.machine = EM_X86_64,
	.nr_registers = 16,
	.slot_registers = { NO_REGISTER, RSP, RBP, RBX, R12, R12 + 1, R12 + 2, R12 + 3 },
	.scratch = 0x0f37,
	.link = NO_REGISTER,
	.pc = RIP,
	.perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23 },
	.perf_pc = 8,
	.address_mask = UINT64_MAX,
	/* The handler has returned, so the stack pointer is at the ucontext. */
	.signal_offset = 40,
	.signal_words = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7 },
	.signal_pc_word = 16,
	.record_gives_sp = true,
	/* mov $15, %rax or %eax; syscall */
	.sigreturn = { { "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9 }, { "\xb8\x0f\0\0\0\x0f\x05", 7 } },
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	.context_start = { "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", 10 },
	.context_start_size = 26,
	.instruction_alignment = 1,
	.decode = x86_64__decode,
	.frameless_rule = frameless_rule,
	.has_frame_record = has_frame_record,
	.plt_pushed = plt_pushed,
	.go_rule = go_rule,
};
