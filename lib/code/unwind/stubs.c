// SPDX-License-Identifier: GPL-2.0-only
/* The code that toolchains leave without rules, though its form is known. */
#include <string.h>

#include "base/cleanup.h"
#include "code/unwind/sources.h"

/* Enough for the calls that _start makes in glibc's loader. */
#define ENTRY_SIZE 64
/* Of endbr64 or bti. */
#define LANDING_PAD_SIZE 4

int add_plt_rules(struct table_maker *maker, struct error *err)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	autopart struct elf_part plt = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *section = elf_file__section(maker->elf, names[i]);
		int last = -2;
		uint32_t start;

		if (!section ||
		    !elf_file__code_offset(maker->elf, section->sh_addr, section->sh_size,
					   &start) ||
		    !table_builder__work(&maker->builder, section->sh_size) ||
		    !table_builder__begin_span(&maker->builder, start, start + section->sh_size))
			continue;
		if (elf_file__read(maker->elf, start, section->sh_size, &plt.bytes, err))
			return -err->code;
		for (size_t at = 0; at < plt.bytes.size; at++) {
			int pushed = maker->arch->plt_pushed(plt.bytes.data, plt.bytes.size, at);
			struct unwind_rule rule = { .kind = RULE_INEXPRESSIBLE };

			if (pushed == TAKE(last, pushed))
				continue;
			if (pushed >= 0)
				rule = maker->arch->frameless_rule(pushed);
			table_builder__add_row(&maker->builder, start + at, &rule);
		}
	}
	return 0;
}

int add_entry_rule(struct table_maker *maker, struct error *err)
{
	uint32_t entry, start, end;

	(void)err;
	if (!maker->elf->header.e_entry ||
	    !elf_file__code_offset(maker->elf, maker->elf->header.e_entry, 1, &entry))
		return 0;
	start = entry;
	end = entry + ENTRY_SIZE;
	if (table_builder__first_gap(&maker->builder, &start, &end) && start == entry)
		table_builder__add_span(&maker->builder, start, end, RULE_ENTRY);
	return 0;
}

bool add_context_start(struct table_maker *maker, uint32_t start, uint64_t size)
{
	const struct unwind_arch *arch = maker->arch;
	autobuf struct buf code = { 0 };
	struct error err;

	if ((size != arch->context_start_size &&
	     size != arch->context_start_size + LANDING_PAD_SIZE) ||
	    !table_builder__work(&maker->builder, 256) ||
	    elf_file__read(maker->elf, start, size, &code, &err) ||
	    !memmem(code.data, code.size, arch->context_start.bytes, arch->context_start.size))
		return false;
	/* Its start is the return address, which is looked up a byte earlier. */
	table_builder__add_span(&maker->builder, start - 1, start + size, RULE_ENTRY);
	return true;
}
