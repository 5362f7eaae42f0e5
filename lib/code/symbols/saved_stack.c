// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/saved_stack.h"

#include "code/symbols/binary.h"
#include "code/unwind/maker.h"
#include "code/unwind/table.h"

static void make_table(struct binary *binary)
{
	autoelf struct elf_file *file = binary__open(binary), *debug = NULL;
	autobuf struct buf block = { 0 };
	struct error ignored;

	if (!file)
		return;
	if (!file->image && !elf_file__section(file, ".debug_frame"))
		debug = binary__open_debug(binary, file, ".debug_frame");
	if (unwind_table__make_from(file, debug, &block, &ignored))
		return;
	binary->symbols->unwind_bytes += block.size;
	unwind_table__adopt(TAKE_PTR(block.data), block.size, &binary->unwind_table);
}

enum unwind_code binary__unwind_code(struct binary *binary, const struct unwind_table **table)
{
	if (binary->key.kind != BINARY_USER && binary->key.kind != BINARY_VDSO)
		return CODE_GENERATED;
	if (!TAKE(binary->tried_unwind_table, true))
		make_table(binary);
	*table = binary->unwind_table;
	if (*table)
		return CODE_TABLE;
	return unwind__is_shared_memory(binary->key.path) ? CODE_GENERATED : CODE_UNREADABLE;
}

static enum unwind_code find_nothing(void *context, uint64_t address, struct unwind_mapping *map)
{
	(void)context;
	(void)address;
	(void)map;
	return CODE_UNMAPPED;
}

void saved_stack__unwind(const char *arch, const struct perf_event_attr *attr,
			 const struct sample *sample, const struct unwind_process *process,
			 struct unwound_stack *stack)
{
	const struct sample_regs *regs = &sample->user_regs;
	struct unwind_sample saved = {
		.arch = unwind_arch__named(arch),
		.register_mask = regs->count ? regs->mask : 0,
		.registers = regs->values,
		.stack = sample->stack.data,
		.stack_size = sample->stack.size,
		/* The kernel takes less than was asked for if the record would be too long. */
		.stack_is_full = sample->stack.size >= MIN(attr->sample_stack_user, 60 << 10),
	};
	bool native = regs->abi == PERF_SAMPLE_REGS_ABI_64;

	stack->depth = 0;
	if (saved.arch)
		unwind(&saved, native ? process : &(struct unwind_process){ .find = find_nothing },
		       stack);
	if (!saved.arch || !native)
		stack->cut = CUT_FOREIGN_ABI;
}
