// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/elf_identity.h"

#include "code/elf/elf_writer.h"
#include "perfdata/checksum.h"

#define MAX_SEGMENTS 64
/* A longer range is summed in this many blocks, spread evenly. */
#define MAX_BLOCKS 32
#define BLOCK_SIZE (16 << 10)

static uint64_t size_in(const struct elf_file *file, Elf_Type type, size_t count)
{
	return gelf_fsize(file->elf, type, count, EV_CURRENT);
}

static uint64_t sum_range(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t sum)
{
	uint64_t step = MAX(BLOCK_SIZE, size / MAX_BLOCKS);
	char block[BLOCK_SIZE];

	sum = XXH64(&size, sizeof(size), sum);
	for (uint64_t at = 0; at < MIN(size, file->size); at += step) {
		size_t length = MIN(size - at, BLOCK_SIZE);

		if (elf_file__pread(file, block, length, start + at))
			break;
		sum = XXH64(block, length, sum);
	}
	return sum;
}

/* Stripping changes the file's headers, which may lie at the start of a segment. */
static uint64_t sum_code(const struct elf_file *file)
{
	size_t count = MIN(file->nr_segments, MAX_SEGMENTS);
	uint64_t sum = 0, headers_end = file->header.e_phoff + size_in(file, ELF_T_PHDR, count);

	for (const GElf_Phdr *each = file->segments; each < file->segments + count; each++) {
		uint64_t skip = each->p_offset ? 0 : MIN(each->p_filesz, headers_end);

		if (each->p_type == PT_LOAD && !(each->p_flags & PF_W))
			sum = sum_range(file, each->p_offset + skip, each->p_filesz - skip,
					sum ^ each->p_vaddr);
	}
	return sum;
}

struct elf_shape elf_identity__shape(const struct elf_file *file)
{
	const GElf_Shdr *table = elf_file__section_of_type(file, SHT_SYMTAB);
	struct elf_shape shape = { .code = sum_code(file) };

	if (table) {
		const GElf_Shdr *names = elf_file__section_at(file, table->sh_link);
		uint64_t sum = sum_range(file, table->sh_offset, table->sh_size, 0);

		shape.names = sum_range(file, names->sh_offset, names->sh_size, sum) | 1;
	}
	return shape;
}

static bool holds_names(const GElf_Shdr *section)
{
	return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_STRTAB ||
	       section->sh_type == SHT_NOTE;
}

static uint64_t size_of_symbols(const struct elf_file *file)
{
	uint64_t size = sizeof(file->header) +
			ALIGN8(size_in(file, ELF_T_PHDR, file->header.e_phnum)) +
			size_in(file, ELF_T_SHDR, file->nr_sections);

	for (size_t i = 0; i < file->nr_sections; i++)
		if (holds_names(&file->sections[i]))
			size += ALIGN8(MIN(file->sections[i].sh_size, file->size));
	return size;
}

/* The section has a name, padded to four bytes, and a CRC. */
static void read_link(const struct elf_file *file, struct elf_debug *debug)
{
	const GElf_Shdr *section = elf_file__section(file, ".gnu_debuglink");
	uint64_t size = section ? section->sh_size - sizeof(debug->link_crc) : UINT64_MAX;

	if (size > sizeof(debug->link) ||
	    elf_file__pread(file, debug->link, size, section->sh_offset))
		return;
	debug->link[NAME_MAX] = '\0';
	elf_file__pread(file, &debug->link_crc, sizeof(debug->link_crc), section->sh_offset + size);
	if (file->swapped)
		debug->link_crc = bswap_32(debug->link_crc);
}

struct elf_debug elf_identity__debug(const struct elf_file *file)
{
	struct elf_debug debug = { 0 };

	if (elf_file__section_of_type(file, SHT_SYMTAB))
		debug.symbols_size = size_of_symbols(file);
	read_link(file, &debug);
	return debug;
}

/* Gives the offset of the copy. */
static uint64_t copy_range(const struct elf_file *file, uint64_t start, uint64_t size,
			   struct elf_writer *writer)
{
	uint64_t offset = elf_writer__add(writer, NULL, 0);
	char block[BLOCK_SIZE];

	for (uint64_t done = 0; !writer->failure && done < size; done += BLOCK_SIZE) {
		size_t length = MIN(size - done, BLOCK_SIZE);

		if (size > file->size || elf_file__pread(file, block, length, start + done))
			writer->failure = -ENOEXEC;
		else
			elf_writer__add(writer, block, length);
	}
	return offset;
}

int elf_identity__write_symbols(struct elf_file *file, int to, uint64_t limit)
{
	struct elf_writer writer = { .fd = to, .end = sizeof(GElf_Ehdr) };

	if (file->swapped || size_of_symbols(file) > limit)
		return -ENOEXEC;
	file->header.e_phoff = copy_range(file, file->header.e_phoff,
					  size_in(file, ELF_T_PHDR, file->header.e_phnum), &writer);
	for (size_t i = 1; i < file->nr_sections; i++) {
		GElf_Shdr *section = &file->sections[i];

		if (holds_names(section)) {
			section->sh_offset =
				copy_range(file, section->sh_offset, section->sh_size, &writer);
		} else {
			section->sh_type = SHT_NOBITS;
			section->sh_flags &= ~SHF_COMPRESSED;
		}
	}
	return elf_writer__finish(&writer, file->header, file->sections, file->nr_sections);
}

/* Appends the sections' names, the note and a new table of sections. Nothing else moves. */
int elf_identity__stamp(struct elf_file *file, const struct build_id *id)
{
	GElf_Shdr fresh[] = { { 0 }, { .sh_type = SHT_STRTAB }, { 0 } }, *sections = fresh;
	struct elf_writer writer = { .fd = file->fd, .end = file->size };
	size_t count = ARRAY_SIZE(fresh), names_index = 1;
	struct buf *names = &file->section_names;

	if (file->swapped)
		return -ENOEXEC;
	/* The note takes the table's blank last entry. Failing that, there is a new table. */
	if (names->size && file->nr_sections + 1 < SHN_LORESERVE) {
		sections = file->sections;
		count = file->nr_sections + 1;
		names_index = file->names_index;
	}
	/* Readers take the first note that they come to. */
	for (size_t i = 0; i < count; i++) {
		if (sections[i].sh_type != SHT_NOTE)
			continue;
		sections[i].sh_type = SHT_PROGBITS;
		sections[i].sh_name = 0;
	}
	buf__add_zeros(names, 1);
	sections[count - 1].sh_name = names->size;
	buf__add(names, BUILD_ID_SECTION, sizeof(BUILD_ID_SECTION));
	buf__add_zeros(names, -names->size % 8);
	if (names->failed)
		return -ENOMEM;

	elf_writer__fill(&writer, &sections[names_index], names->data, names->size);
	elf_writer__fill_note(&writer, &sections[count - 1], id);
	file->header.e_shstrndx = names_index;
	return elf_writer__finish(&writer, file->header, sections, count);
}
