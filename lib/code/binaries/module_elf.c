// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/module_elf.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "code/elf/elf_writer.h"

enum elf_section {
	TEXT = 1,
	NOTE,
	SYMBOLS,
	NAMES,
	SECTION_NAMES,
	NR_SECTIONS
};

static const char section_names[] = "\0.text\0" BUILD_ID_SECTION "\0.symtab\0.strtab\0.shstrtab";

/* This program's own header, which the linker names, and which tells the machine. */
extern const ElfW(Ehdr) __ehdr_start;

static void add_symbol(struct module_elf *elf, ElfW(Sym) symbol, const char *name, size_t length)
{
	if (!elf->names.size) {
		buf__add_zeros(&elf->symbols, sizeof(symbol));
		buf__add_zeros(&elf->names, 1);
	}
	symbol.st_name = elf->names.size;
	buf__add(&elf->symbols, &symbol, sizeof(symbol));
	buf__add(&elf->names, name, length);
	buf__add_zeros(&elf->names, 1);
	elf->nr_locals += ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
	if (symbol.st_shndx == TEXT && symbol.st_value >= elf->text_size)
		elf->text_size = symbol.st_value + (symbol.st_size ?: 1);
}

void module_elf__add(struct module_elf *elf, uint64_t offset, const char *name, size_t length)
{
	add_symbol(elf,
		   (ElfW(Sym)){ .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				.st_shndx = TEXT,
				.st_value = offset },
		   name, length);
}

void module_elf__add_file(struct module_elf *elf, const char *path)
{
	add_symbol(
		elf,
		(ElfW(Sym)){ .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FILE), .st_shndx = SHN_ABS },
		path, strlen(path));
}

void module_elf__add_local(struct module_elf *elf, uint64_t offset, uint64_t size, const char *name)
{
	add_symbol(elf,
		   (ElfW(Sym)){ .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
				.st_shndx = TEXT,
				.st_value = offset,
				.st_size = size },
		   name, strlen(name));
}

int module_elf__write(const struct module_elf *elf, const struct build_id *id, int fd)
{
	GElf_Shdr sections[NR_SECTIONS] = {
		[TEXT] = { .sh_type = SHT_NOBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_size = elf->text_size },
		[SYMBOLS] = { .sh_type = SHT_SYMTAB,
			      .sh_link = NAMES,
			      .sh_info = 1 + elf->nr_locals,
			      .sh_entsize = sizeof(ElfW(Sym)) },
		[NAMES] = { .sh_type = SHT_STRTAB },
		[SECTION_NAMES] = { .sh_type = SHT_STRTAB },
	};
	GElf_Ehdr header = { .e_type = ET_REL,
			     .e_machine = __ehdr_start.e_machine,
			     .e_version = EV_CURRENT,
			     .e_flags = __ehdr_start.e_flags,
			     .e_ehsize = sizeof(ElfW(Ehdr)),
			     .e_phentsize = sizeof(ElfW(Phdr)),
			     .e_phnum = 1,
			     .e_shstrndx = SECTION_NAMES };
	struct elf_writer writer = { .fd = fd, .end = sizeof(header) };
	ElfW(Phdr) notes = { .p_type = PT_NOTE, .p_align = 4 };

	if (elf->symbols.failed || elf->names.failed)
		return -ENOMEM;
	memcpy(header.e_ident, __ehdr_start.e_ident, EI_NIDENT);
	for (size_t i = 1; i < NR_SECTIONS; i++)
		sections[i].sh_name = sections[i - 1].sh_name +
				      strlen(section_names + sections[i - 1].sh_name) + 1;
	elf_writer__fill_note(&writer, &sections[NOTE], id);
	elf_writer__fill(&writer, &sections[SYMBOLS], elf->symbols.data, elf->symbols.size);
	elf_writer__fill(&writer, &sections[NAMES], elf->names.data, elf->names.size);
	elf_writer__fill(&writer, &sections[SECTION_NAMES], section_names, sizeof(section_names));

	/* Some readers, like the kernel, find a build-id only by its segment. */
	notes.p_offset = sections[NOTE].sh_offset;
	notes.p_filesz = sections[NOTE].sh_size;
	header.e_phoff = elf_writer__add(&writer, &notes, sizeof(notes));
	return elf_writer__finish(&writer, header, sections, NR_SECTIONS);
}

void module_elf__release(struct module_elf *elf)
{
	buf__release(&elf->symbols);
	buf__release(&elf->names);
}
