// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/exports.h"

#include <string.h>

#include "code/elf/elf_file.h"
#include "code/runtimes/runtime.h"

unsigned int runtimes__in_binary(int fd)
{
	autoelf struct elf_file *file = NULL;
	const GElf_Shdr *table =
		elf_file__open_fd(fd, &file) ? NULL : elf_file__section_of_type(file, SHT_DYNSYM);
	Elf_Data *symbols = table ? elf_file__data(file, table) : NULL;
	unsigned int found = 0;
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table->sh_link, symbol.st_name);

		for (size_t row = 0; name && symbol.st_shndx && row < NR_RUNTIMES; row++)
			if (runtime_table[row]->symbol && !strcmp(name, runtime_table[row]->symbol))
				found |= 1U << row;
	}
	return found;
}
