// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/maker.h"

#include "base/cleanup.h"
#include "code/unwind/sources.h"

/* Go's table comes before .debug_frame, which does not say where Go changes stacks. */
static int (*const sources[])(struct table_maker *maker, struct error *err) = {
	add_eh_frame_rules, add_go_rules,   add_debug_frame_rules, add_plt_rules,
	add_signal_rules,   add_entry_rule, add_inferred_rules,
};

static int make(struct table_maker *maker, int debug_fd, struct buf *block, struct error *err)
{
	maker->arch = unwind_arch__of_machine(maker->elf.header.e_machine);
	if (!maker->arch)
		return error__set(err, ENOEXEC, "it is neither for x86-64 nor for arm64");
	if (debug_fd >= 0 && elf_parts__open(&maker->debug_elf, debug_fd, err))
		maker->debug_elf.sections.size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && !maker->builder.failure; i++) {
		if (sources[i](maker, err))
			return -err->code;
		table_builder__sort(&maker->builder);
	}
	return table_builder__write(&maker->builder, maker->arch->machine, block, err);
}

static void table_maker__release(struct table_maker *maker)
{
	elf_parts__release(&maker->elf);
	elf_parts__release(&maker->debug_elf);
	table_builder__release(&maker->builder);
}

int unwind_table__make(int fd, int debug_fd, struct buf *block, struct error *err)
{
	__attribute__((cleanup(table_maker__release))) struct table_maker maker = { 0 };

	return elf_parts__open(&maker.elf, fd, err) ?: make(&maker, debug_fd, block, err);
}

int unwind_table__make_from_image(const void *image, size_t size, struct buf *block,
				  struct error *err)
{
	__attribute__((cleanup(table_maker__release))) struct table_maker maker = { 0 };

	return elf_parts__open_image(&maker.elf, image, size, err) ?: make(&maker, -1, block, err);
}
