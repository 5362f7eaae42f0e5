// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/elf_symbols.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/compare.h"

struct symbol_section {
	Elf *elf;
	Elf_Data *data;
	size_t names;
};

static struct symbol_section symbol_section__of(const struct elf_file *file,
						const GElf_Shdr *section)
{
	return (struct symbol_section){ file->elf, elf_file__data(file, section),
					section ? section->sh_link : 0 };
}

/* The name of an entry, or NULL past the end. */
static const char *symbol_section__get(const struct symbol_section *section, int index,
				       GElf_Sym *entry)
{
	if (!gelf_getsym(section->data, index, entry))
		return NULL;
	return elf_strptr(section->elf, section->names, entry->st_name) ?: "";
}

static bool names_code(const struct elf_file *file, const GElf_Sym *entry, const char *name)
{
	int visibility = GELF_ST_VISIBILITY(entry->st_other);

	if (!*name || entry->st_shndx >= SHN_LORESERVE ||
	    !(elf_file__section_at(file, entry->st_shndx)->sh_flags & SHF_EXECINSTR))
		return false;
	switch (GELF_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
	case STT_OBJECT:
		return true;
	case STT_NOTYPE:
		/* A label in assembly, unless it is a mark of the kind of code, such as $x. */
		return *name != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
	default:
		return false;
	}
}

/* A module is not linked. Its first code is at the start of its map, and the rest is anywhere. */
static size_t first_code_section(const struct elf_file *file)
{
	for (size_t i = 1; i < file->nr_sections; i++)
		if (file->sections[i].sh_flags & SHF_EXECINSTR && file->sections[i].sh_size)
			return i;
	return SHN_UNDEF;
}

void elf_symbols__add(struct symtab *table, const struct elf_file *file, uint32_t type)
{
	struct symbol_section section =
		symbol_section__of(file, elf_file__section_of_type(file, type));
	size_t first_code = first_code_section(file);
	const char *name;
	GElf_Sym entry;

	for (int i = 0; (name = symbol_section__get(&section, i, &entry)); i++) {
		struct symbol symbol = { .start = entry.st_value, .size = entry.st_size };

		if (!names_code(file, &entry, name) ||
		    (file->header.e_type == ET_REL && entry.st_shndx != first_code))
			continue;
		if (file->header.e_machine == EM_ARM)
			symbol.start &= ~UINT64_C(1); /* the mark of Thumb code */
		if (GELF_ST_BIND(entry.st_info) == STB_GLOBAL)
			symbol.binding = SYMBOL_GLOBAL;
		else if (GELF_ST_BIND(entry.st_info) != STB_WEAK)
			symbol.binding = SYMBOL_LOCAL;
		symtab__add(table, symbol, name, strlen(name));
	}
	symtab__sort(table);
}

void elf_symbols__add_files(struct symtab *table, const struct elf_file *file)
{
	struct symbol_section section =
		symbol_section__of(file, elf_file__section_of_type(file, SHT_SYMTAB));
	struct symbol *open = NULL;
	const char *name, *source = "";
	GElf_Sym entry;

	for (int i = 0; (name = symbol_section__get(&section, i, &entry)) && !table->failed; i++) {
		if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
			source = name;
			open = NULL;
		} else if (open) {
			open->size = entry.st_value + entry.st_size - open->start;
		} else if (*source) {
			symtab__add(
				table,
				(struct symbol){ .start = entry.st_value, .size = entry.st_size },
				source, strnlen(source, PATH_MAX));
			open = table->failed ? NULL : &table->symbols[table->nr_symbols - 1];
		}
	}
}

uint64_t elf_symbols__value(const struct elf_file *file, const char *wanted)
{
	struct symbol_section section =
		symbol_section__of(file, elf_file__section_of_type(file, SHT_SYMTAB));
	const char *name;
	GElf_Sym entry;

	for (int i = 0; (name = symbol_section__get(&section, i, &entry)); i++) {
		if (strcmp(name, wanted) == 0)
			return entry.st_value;
	}
	return 0;
}

/* A slot of the global offset table, through which a stub jumps. */
struct slot {
	uint64_t address;
	const char *name;  /* empty for an indirect function of this file */
	uint64_t resolver; /* which is known by this address */
};

struct plt {
	struct symtab *table;
	size_t nr_sorted;
	const struct elf_file *file;
	struct slot *slots;
	size_t nr_slots;
};

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static void read_slots(struct plt *plt, const char *section_name)
{
	const GElf_Shdr *section = elf_file__section(plt->file, section_name);
	Elf_Data *data = elf_file__data(plt->file, section);
	struct symbol_section symbols;
	GElf_Rela relocation;
	GElf_Sym entry;

	if (!data)
		return;
	symbols = symbol_section__of(plt->file, elf_file__section_at(plt->file, section->sh_link));
	for (int i = 0; get_relocation(data, i, &relocation); i++) {
		struct slot *slot;

		if (plt->file->header.e_machine == EM_X86_64 &&
		    GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE)
			continue;
		slot = ARRAY_APPEND(plt->slots, plt->nr_slots);
		if (!slot) {
			plt->table->failed = true;
			return;
		}
		slot->address = relocation.r_offset;
		slot->name =
			symbol_section__get(&symbols, GELF_R_SYM(relocation.r_info), &entry) ?: "";
		slot->resolver = relocation.r_addend;
	}
}

static void add_stub(struct plt *plt, const struct slot *slot, uint64_t start, uint64_t size)
{
	struct symbol stub = { .start = start, .size = size, .plt = true };
	const struct symbol *resolver = NULL;
	const char *name = slot->name;
	char copy[1024];

	if (!*name && plt->nr_sorted)
		resolver = bsearch(&slot->resolver, plt->table->symbols, plt->nr_sorted,
				   sizeof(*resolver), compare_u64);
	if (resolver)
		snprintf(copy, sizeof(copy), "%s", symtab__raw_name(plt->table, resolver));
	else if (!*name)
		snprintf(copy, sizeof(copy), "*ABS*+0x%" PRIx64, slot->resolver);
	if (!*name)
		name = copy;
	symtab__add(plt->table, stub, name, strlen(name));
}

/* Linkers differ in what else a stub holds, but each has a `jmp *slot(%rip)`. */
static const struct slot *slot_of_x86_stub(const struct plt *plt, const uint8_t *code, size_t size,
					   uint64_t start)
{
	const struct slot *slot = NULL;

	for (size_t end = 6; end <= size && !slot; end++) {
		uint32_t distance;
		uint64_t target;

		if (code[end - 6] != 0xff || code[end - 5] != 0x25)
			continue;
		memcpy(&distance, code + end - 4, sizeof(distance));
		target = start + end + (int32_t)le32toh(distance);
		slot = bsearch(&target, plt->slots, plt->nr_slots, sizeof(*slot), compare_u64);
	}
	return slot;
}

static void add_x86_stubs(struct plt *plt)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	read_slots(plt, ".rela.dyn");
	if (!plt->nr_slots)
		return;
	qsort(plt->slots, plt->nr_slots, sizeof(*plt->slots), compare_u64);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const GElf_Shdr *section = elf_file__section(plt->file, sections[i]);
		Elf_Data *code = elf_file__data(plt->file, section);
		size_t size;

		if (!code || !code->d_buf)
			continue;
		size = (section->sh_entsize ?: section->sh_addralign) == 8 ? 8 : 16;
		for (size_t at = 0; at + size <= code->d_size; at += size) {
			const struct slot *slot = slot_of_x86_stub(plt, (uint8_t *)code->d_buf + at,
								   size, section->sh_addr + at);

			if (slot)
				add_stub(plt, slot, section->sh_addr + at, size);
		}
	}
}

/* Elsewhere the stubs follow a header, in the order of their relocations. */
static void add_ordered_stubs(struct plt *plt, const GElf_Shdr *section)
{
	static const struct {
		uint16_t machine, header, stub;
	} shapes[] = {
		{ EM_AARCH64, 32, 16 }, { EM_AARCH64, 32, 24 }, { EM_ARM, 20, 12 },
		{ EM_386, 16, 16 },	{ EM_RISCV, 32, 16 },	{ EM_S390, 32, 32 },
	};

	read_slots(plt, ".rel.plt");
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		uint64_t start = section->sh_addr + shapes[i].header, size = shapes[i].stub;

		if (shapes[i].machine != plt->file->header.e_machine ||
		    shapes[i].header + plt->nr_slots * size != section->sh_size)
			continue;
		for (size_t slot = 0; slot < plt->nr_slots; slot++)
			add_stub(plt, &plt->slots[slot], start + slot * size, size);
	}
}

static bool held_stubs(const struct elf_file *file, const GElf_Shdr *section)
{
	return section->sh_type == SHT_NOBITS && section->sh_flags & SHF_EXECINSTR &&
	       section->sh_size && section->sh_name < file->section_names.size &&
	       strstr((const char *)file->section_names.data + section->sh_name, "plt");
}

void elf_symbols__add_plt(struct symtab *table, const struct elf_file *file)
{
	struct plt plt = { .table = table, .nr_sorted = table->nr_symbols, .file = file };
	const GElf_Shdr *section = elf_file__section(file, ".plt");

	/* This names the header, and whatever else no stub covers: in a debug file, all of them. */
	for (size_t i = 0; i < file->nr_sections; i++) {
		const GElf_Shdr *each = &file->sections[i];

		if (each == section || held_stubs(file, each))
			symtab__add(
				table,
				(struct symbol){ .start = each->sh_addr, .size = each->sh_size },
				".plt", strlen(".plt"));
	}
	read_slots(&plt, ".rela.plt");
	if (file->header.e_machine == EM_X86_64)
		add_x86_stubs(&plt);
	else if (section)
		add_ordered_stubs(&plt, section);
	free(plt.slots);
}
