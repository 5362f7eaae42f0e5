// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/module_elf.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/io.h"

enum elf_section {
	TEXT = 1,
	NOTE,
	SYMBOLS,
	NAMES,
	SECTION_NAMES,
	NR_SECTIONS
};

static const char section_names[] = "\0.text\0.note.gnu.build-id\0.symtab\0.strtab\0.shstrtab";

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

static void add_section(struct buf *file, ElfW(Shdr) * section, const void *data, size_t size)
{
	section->sh_offset = file->size;
	section->sh_size = size;
	buf__add(file, data, size);
	buf__add_zeros(file, -size % 8);
}

int module_elf__write(const struct module_elf *elf, const struct build_id *id, int fd)
{
	struct {
		ElfW(Nhdr) header;
		char owner[4];
		uint8_t id[BUILD_ID_MAX];
	} note = { { sizeof(note.owner), id->size, NT_GNU_BUILD_ID }, "GNU", { 0 } };
	ElfW(Shdr) sections[NR_SECTIONS] = {
		[TEXT] = { .sh_type = SHT_NOBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_size = elf->text_size },
		[NOTE] = { .sh_type = SHT_NOTE, .sh_addralign = 4 },
		[SYMBOLS] = { .sh_type = SHT_SYMTAB,
			      .sh_link = NAMES,
			      .sh_info = 1 + elf->nr_locals,
			      .sh_entsize = sizeof(ElfW(Sym)) },
		[NAMES] = { .sh_type = SHT_STRTAB },
		[SECTION_NAMES] = { .sh_type = SHT_STRTAB },
	};
	ElfW(Ehdr) header = __ehdr_start;
	autobuf struct buf file = { 0 };

	for (size_t i = 1; i < NR_SECTIONS; i++)
		sections[i].sh_name = sections[i - 1].sh_name +
				      strlen(section_names + sections[i - 1].sh_name) + 1;
	memcpy(note.id, id->bytes, id->size);

	buf__add_zeros(&file, sizeof(header));
	add_section(&file, &sections[NOTE], &note,
		    sizeof(note) - (BUILD_ID_MAX - id->size) / 4 * 4);
	add_section(&file, &sections[SYMBOLS], elf->symbols.data, elf->symbols.size);
	add_section(&file, &sections[NAMES], elf->names.data, elf->names.size);
	add_section(&file, &sections[SECTION_NAMES], section_names, sizeof(section_names));

	header.e_type = ET_REL;
	header.e_entry = 0;
	/* The kernel, and our own check of a copy, find a build-id by its segment. */
	header.e_phoff = file.size;
	header.e_phnum = 1;
	buf__add(&file,
		 &(ElfW(Phdr)){ .p_type = PT_NOTE,
				.p_offset = sections[NOTE].sh_offset,
				.p_filesz = sections[NOTE].sh_size,
				.p_align = 4 },
		 sizeof(ElfW(Phdr)));
	header.e_shoff = file.size;
	header.e_shnum = NR_SECTIONS;
	header.e_shstrndx = SECTION_NAMES;
	buf__add(&file, sections, sizeof(sections));
	if (file.failed || elf->symbols.failed || elf->names.failed)
		return -ENOMEM;
	memcpy(file.data, &header, sizeof(header));
	return io__write(fd, file.data, file.size);
}

void module_elf__release(struct module_elf *elf)
{
	buf__release(&elf->symbols);
	buf__release(&elf->names);
}
