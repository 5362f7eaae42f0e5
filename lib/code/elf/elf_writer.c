// SPDX-License-Identifier: GPL-2.0-only
#include "code/elf/elf_writer.h"

#include <string.h>

#include "base/io.h"

uint64_t elf_writer__add(struct elf_writer *writer, const void *data, size_t size)
{
	uint64_t start = writer->end + -writer->end % 8;

	writer->failure = writer->failure ?: io__pwrite(writer->fd, data, size, (off_t)start);
	writer->end = start + size;
	return start;
}

void elf_writer__fill(struct elf_writer *writer, GElf_Shdr *section, const void *data, size_t size)
{
	section->sh_offset = elf_writer__add(writer, data, size);
	section->sh_size = size;
}

void elf_writer__fill_note(struct elf_writer *writer, GElf_Shdr *section, const struct build_id *id)
{
	struct {
		GElf_Nhdr header;
		char owner[4];
		uint8_t id[BUILD_ID_MAX];
	} note = { { sizeof(note.owner), id->size, NT_GNU_BUILD_ID }, "GNU", { 0 } };

	memcpy(note.id, id->bytes, id->size);
	section->sh_type = SHT_NOTE;
	section->sh_addralign = 4;
	elf_writer__fill(writer, section, &note, sizeof(note) - (BUILD_ID_MAX - id->size) / 4 * 4);
}

static int finish_32(struct elf_writer *writer, const GElf_Ehdr *h, const GElf_Shdr *sections)
{
	Elf32_Ehdr header = { "",	   h->e_type,	   h->e_machine, h->e_version,
			      h->e_entry,  h->e_phoff,	   h->e_shoff,	 h->e_flags,
			      h->e_ehsize, h->e_phentsize, h->e_phnum,	 sizeof(Elf32_Shdr),
			      h->e_shnum,  h->e_shstrndx };

	memcpy(header.e_ident, h->e_ident, EI_NIDENT);
	for (const GElf_Shdr *s = sections; s < sections + h->e_shnum; s++) {
		Elf32_Shdr section = { s->sh_name,	s->sh_type,   s->sh_flags, s->sh_addr,
				       s->sh_offset,	s->sh_size,   s->sh_link,  s->sh_info,
				       s->sh_addralign, s->sh_entsize };

		elf_writer__add(writer, &section, sizeof(section));
	}
	return writer->failure ?: io__pwrite(writer->fd, &header, sizeof(header), 0);
}

int elf_writer__finish(struct elf_writer *writer, GElf_Ehdr header, const GElf_Shdr *sections,
		       size_t count)
{
	if (count >= SHN_LORESERVE)
		return -ENOEXEC;
	header.e_shoff = elf_writer__add(writer, NULL, 0);
	header.e_shentsize = sizeof(*sections);
	header.e_shnum = count;
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return finish_32(writer, &header, sections);
	elf_writer__add(writer, sections, count * sizeof(*sections));
	return writer->failure ?: io__pwrite(writer->fd, &header, sizeof(header), 0);
}
