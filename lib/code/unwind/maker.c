// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/maker.h"

#include "base/cleanup.h"
#include "code/unwind/sources.h"

#define MAX_SEGMENTS 256
#define NOT_UNWOUND "it is no 64-bit little-endian ELF file"

/* Go's table comes before .debug_frame, which does not say where Go changes stacks. */
static int (*const sources[])(struct table_maker *maker, struct error *err) = {
	add_eh_frame_rules, add_go_rules,   add_debug_frame_rules, add_plt_rules,
	add_signal_rules,   add_entry_rule, add_inferred_rules,
};

int unwind_table__make_from(const struct elf_file *elf, const struct elf_file *debug_elf,
			    struct buf *block, struct error *err)
{
	const GElf_Ehdr *header = &elf->header;
	struct table_maker maker = { unwind_arch__of_machine(header->e_machine), elf,
				     .debug_elf = debug_elf };
	int ret = 0;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    elf->swapped)
		return error__set(err, ENOEXEC, NOT_UNWOUND);
	if (header->e_phnum > MAX_SEGMENTS || header->e_phnum != elf->nr_segments ||
	    (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
		return error__set(err, EBADMSG, "its program headers are broken");
	if (!maker.arch)
		return error__set(err, ENOEXEC, "it is neither for x86-64 nor for arm64");

	for (size_t i = 0; !ret && i < ARRAY_SIZE(sources) && !maker.builder.failure; i++) {
		ret = sources[i](&maker, err);
		table_builder__sort(&maker.builder);
	}
	ret = ret ?: table_builder__write(&maker.builder, maker.arch->machine, block, err);
	table_builder__release(&maker.builder);
	return ret;
}

int unwind_table__make(int fd, struct buf *block, struct error *err)
{
	autoelf struct elf_file *elf = NULL;
	int ret = elf_file__open_fd(fd, &elf);

	if (ret == -ENOEXEC)
		return error__set(err, ENOEXEC, NOT_UNWOUND);
	if (ret)
		return error__errno(err, -ret, "cannot read it");
	return unwind_table__make_from(elf, NULL, block, err);
}
