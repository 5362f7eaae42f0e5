// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/saved_stack.h"

#include "code/symbols/binary.h"
#include "code/unwind/maker.h"
#include "code/unwind/table.h"

static int make_table(struct binary *binary, struct elf_file *file, struct buf *block)
{
	CLEANUP(elf_file__close) struct elf_file *debug = NULL;
	struct error err;
	GElf_Shdr header;
	size_t size = 0;

	if (file->image)
		return elf_rawfile(file->elf, &size) ?
			       unwind_table__make_from_image(file->image, size, block, &err) :
			       -ENOEXEC;
	if (!elf_file__section(file, ".debug_frame", &header))
		debug = binary__open_debug(binary, file, ".debug_frame");
	return unwind_table__make(file->fd, debug ? debug->fd : -1, block, &err);
}

enum unwind_code binary__unwind_code(struct binary *binary, const struct unwind_table **table)
{
	if (binary->key.kind != BINARY_USER && binary->key.kind != BINARY_VDSO)
		return CODE_GENERATED;
	if (!TAKE(binary->tried_unwind_table, true)) {
		CLEANUP(elf_file__close) struct elf_file *file = binary__open(binary);
		autobuf struct buf block = { 0 };

		if (file && !make_table(binary, file, &block))
			unwind_table__adopt(TAKE_PTR(block.data), block.size,
					    &binary->unwind_table);
	}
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
