// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/saved_stack.h"

#include "symbols/binary.h"
#include "symbols/cfi.h"
#include "unwind/frame_state.h"

#define BITS(first, last) ((UINT32_C(2) << (last)) - (UINT32_C(1) << (first)))

/* Registers have their DWARF numbers, except where perf's are named. */
struct architecture {
	const char *names[2];
	unsigned int nr_registers, sp, fp;
	unsigned int perf_pc;
	const uint8_t *perf_numbers; /* NULL if they are DWARF's */
	uint32_t preserved;	     /* across a call, or until one for the link register */
	uint64_t address_mask;
	bool fp_gives_sp; /* the frame record lies at the very top of its frame */
};

static const struct architecture architectures[] = {
	{
		.names = { "x86_64", "amd64" },
		.nr_registers = 17,
		.sp = 7,
		.fp = 6,
		.perf_pc = 8,
		.perf_numbers = (const uint8_t[]){ 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21,
						   22, 23, 8 },
		.preserved = BITS(3, 3) | BITS(6, 6) | BITS(12, 15),
		.address_mask = UINT64_MAX,
		.fp_gives_sp = true,
	},
	{
		.names = { "aarch64", "arm64" },
		.nr_registers = 32,
		.sp = 31,
		.fp = 29,
		.perf_pc = 32,
		.preserved = BITS(19, 29),
		/* Pointer authentication signs return addresses in the bits above these. */
		.address_mask = (UINT64_C(1) << 48) - 1,
	},
};

static const struct architecture *architecture__named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(architectures); i++) {
		if (!strcmp(name, architectures[i].names[0]) ||
		    !strcmp(name, architectures[i].names[1]))
			return &architectures[i];
	}
	return NULL;
}

static bool saved_register(const struct sample_regs *regs, unsigned int number, uint64_t *value)
{
	uint64_t bit = UINT64_C(1) << number;
	size_t index = __builtin_popcountll(regs->mask & (bit - 1));

	if (!(regs->mask & bit) || index >= regs->count)
		return false;
	*value = regs->values[index];
	return true;
}

static bool first_frame(const struct architecture *arch, const struct sample *sample,
			struct frame_state *frame)
{
	uint64_t value;

	*frame = (struct frame_state){ .interrupted = true, .stack = sample->stack };
	for (unsigned int i = 0; i < arch->nr_registers; i++) {
		if (saved_register(&sample->user_regs,
				   arch->perf_numbers ? arch->perf_numbers[i] : i, &value))
			frame_state__set(frame, i, value);
	}
	if (!frame_state__get(frame, arch->sp, &frame->stack_start))
		frame->stack.size = 0;
	return saved_register(&sample->user_regs, arch->perf_pc, &frame->pc);
}

static void restore_register(const struct architecture *arch, Dwarf_Frame *rules,
			     const struct frame_state *frame, uint64_t cfa, unsigned int number,
			     struct frame_state *caller)
{
	bool preserved = arch->preserved >> number & 1;
	Dwarf_Op room[3], *ops;
	uint64_t value;
	size_t nr_ops;

	if (dwarf_frame_register(rules, number, room, &ops, &nr_ops))
		return;
	if (nr_ops && frame_state__fetch(frame, ops, nr_ops, cfa, &value)) {
		frame_state__set(caller, number, value);
		return;
	}
	/*
	 * A preserved register keeps its value without a rule, where libdw may say "undefined". So
	 * it does after an epilogue has popped it: the rule then points below the saved stack.
	 */
	if (nr_ops ? preserved && frame->interrupted : preserved || !ops) {
		if (frame_state__get(frame, number, &value))
			frame_state__set(caller, number, value);
	}
}

static bool step_by_rules(const struct architecture *arch, Dwarf_Frame *rules,
			  const struct frame_state *frame, struct frame_state *caller)
{
	int return_column = dwarf_frame_info(rules, NULL, NULL, &caller->interrupted);
	Dwarf_Op *ops;
	size_t nr_ops;
	uint64_t cfa;

	if (dwarf_frame_cfa(rules, &ops, &nr_ops) || !frame_state__cfa(frame, ops, nr_ops, &cfa))
		return false;
	frame_state__set(caller, arch->sp, cfa);
	for (unsigned int i = 0; i < arch->nr_registers; i++) {
		/* Only a signal's frame brings back the registers that a call may change. */
		if (caller->interrupted || (arch->preserved >> i & 1) || (int)i == return_column)
			restore_register(arch, rules, frame, cfa, i, caller);
	}
	return frame_state__get(caller, return_column, &caller->pc);
}

/* For code without rules, which is mostly generated code, and mostly keeps a frame pointer. */
static bool step_by_frame_pointer(const struct architecture *arch, const struct frame_state *frame,
				  struct frame_state *caller)
{
	uint64_t record, outer, sp;

	if (!frame_state__get(frame, arch->fp, &record) ||
	    (frame_state__get(frame, arch->sp, &sp) && record < sp) ||
	    !frame_state__read(frame, record, &outer) ||
	    !frame_state__read(frame, record + 8, &caller->pc))
		return false;
	if (arch->fp_gives_sp)
		frame_state__set(caller, arch->sp, record + 16);
	if (arch->fp_gives_sp || outer > record)
		frame_state__set(caller, arch->fp, outer);
	return true;
}

static Dwarf_Frame *rules_at(const struct unwind_map *map, uint64_t address)
{
	struct binary *binary = map->binary;

	if (!binary || (binary->key.kind != BINARY_USER && binary->key.kind != BINARY_VDSO) ||
	    !binary__link_address(binary, address, map->start, map->offset, &address))
		return NULL;
	return cfi__rules(binary, address);
}

static uint64_t instruction_of(const struct frame_state *frame)
{
	return frame->pc - !frame->interrupted;
}

/* Moves to the caller's frame. Stacks grow down, and only a leaf can have no frame of its own. */
static bool step(const struct architecture *arch, const struct unwind_map *map,
		 struct frame_state *frame)
{
	struct frame_state caller = { .stack_start = frame->stack_start, .stack = frame->stack };
	uint64_t sp = 0, caller_sp;
	Dwarf_Frame *rules = NULL;

	if (frame_state__get(frame, arch->sp, &sp))
		rules = rules_at(map, instruction_of(frame));
	if (rules ? !step_by_rules(arch, rules, frame, &caller) :
		    !step_by_frame_pointer(arch, frame, &caller))
		return false;
	if (frame_state__get(&caller, arch->sp, &caller_sp) && !caller.interrupted &&
	    caller_sp < sp + !frame->interrupted)
		return false;
	caller.pc &= arch->address_mask;
	*frame = caller;
	return frame->pc;
}

size_t unwind__sample(const char *arch_name, const struct sample *sample, unwind_map_fn *find_map,
		      void *context, uint64_t *frames, size_t max_frames)
{
	const struct architecture *arch = architecture__named(arch_name);
	struct frame_state frame;
	size_t count = 0;

	if (!arch || !first_frame(arch, sample, &frame))
		return 0;
	while (count < max_frames) {
		struct unwind_map map = { 0 };

		/* A return address in no map shows that the walk has gone astray. */
		if (!find_map(context, instruction_of(&frame), &map) && count)
			break;
		frames[count++] = instruction_of(&frame);
		if (sample->user_regs.abi != PERF_SAMPLE_REGS_ABI_64 || !step(arch, &map, &frame))
			break;
	}
	return count;
}
