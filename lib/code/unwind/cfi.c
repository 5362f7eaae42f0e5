// SPDX-License-Identifier: GPL-2.0-only
/* The entries of .eh_frame and .debug_frame, which differ only in how they point at things. */
#include <dwarf.h>

#include "code/unwind/cfi_program.h"
#include "code/unwind/sources.h"

#define MAX_AUGMENTATION 8

struct frame_section {
	struct elf_part part;
	bool is_eh_frame;
	uint64_t max_functions; /* where nothing else says where it ends */
	/* If set, it hears of the functions, and no rules are made. */
	function_visit *visit;
	void *context;
};

struct frame_entry {
	enum {
		ENTRY_PADDING,
		ENTRY_CIE,
		ENTRY_FDE
	} kind;
	uint64_t cie_offset;
	struct cursor body;
};

struct cie {
	uint64_t offset;
	struct cfi_common common;
	uint8_t address_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
};

static uint64_t read_encoded(const struct elf_part *part, struct cursor *cursor, uint8_t encoding)
{
	bool is_signed = encoding & DW_EH_PE_signed;
	uint64_t base = 0;

	if ((encoding & 0x70) == DW_EH_PE_pcrel && cursor->at)
		base = part->address + (cursor->at - part->bytes.data);
	else if (encoding & 0x70)
		cursor->overrun = true;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return base + cursor__u64(cursor);
	case DW_EH_PE_udata2 ... DW_EH_PE_udata8:
	case DW_EH_PE_sdata2 ... DW_EH_PE_sdata8:
		return base +
		       cursor__number(cursor, 2 << ((encoding & 7) - DW_EH_PE_udata2), is_signed);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return base + cursor__leb128(cursor, is_signed);
	default:
		cursor->overrun = true;
		return 0;
	}
}

static bool read_entry(const struct frame_section *section, struct cursor *cursor,
		       struct frame_entry *entry)
{
	uint64_t length = cursor__u32(cursor), id, id_offset;
	bool wide = length == UINT32_MAX;

	if (wide)
		length = cursor__u64(cursor);
	id_offset = section->part.bytes.size - cursor->left;
	*entry = (struct frame_entry){ .body = cursor__part(cursor, length) };
	if (!length || cursor->overrun)
		return !cursor->overrun;

	wide &= !section->is_eh_frame;
	id = wide ? cursor__u64(&entry->body) : cursor__u32(&entry->body);
	entry->kind = id == (section->is_eh_frame ? 0 :
			     wide		  ? UINT64_MAX :
						    UINT32_MAX) ?
			      ENTRY_CIE :
			      ENTRY_FDE;
	entry->cie_offset = section->is_eh_frame ? id_offset - id : id;
	return !entry->body.overrun;
}

static bool read_augmentation(const struct frame_section *section, const char *letters,
			      struct cursor *body, struct cie *cie)
{
	struct cursor data = { 0 };

	cie->has_augmentation_data = *letters == 'z';
	if (cie->has_augmentation_data)
		data = cursor__part(body, cursor__uleb(body));
	for (letters += cie->has_augmentation_data; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = cursor__byte(&data);
		else if (*letters == 'L')
			cursor__byte(&data);
		else if (*letters == 'P')
			read_encoded(&section->part, &data, cursor__byte(&data) & 0x0f);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and its tags */
			return false;
	}
	return !data.overrun;
}

static bool read_cie(const struct frame_section *section, const struct unwind_arch *arch,
		     uint64_t offset, struct cie *cie)
{
	struct cursor cursor = elf_part__at(&section->part, offset), *body;
	char letters[MAX_AUGMENTATION + 1] = { 0 };
	struct frame_entry entry;
	uint8_t version;

	if (!read_entry(section, &cursor, &entry) || entry.kind != ENTRY_CIE)
		return false;
	body = &entry.body;
	*cie = (struct cie){ offset, .common.arch = arch };
	version = cursor__byte(body);
	for (size_t i = 0; (letters[i] = cursor__byte(body)); i++)
		if (i == MAX_AUGMENTATION)
			return false;
	/* The sizes of an address and of a segment selector. */
	if (version == 4 ? cursor__u16(body) != 8 : version != 1 && version != 3)
		return false;
	cie->common.code_factor = cursor__uleb(body);
	cie->common.data_factor = cursor__sleb(body);
	cie->common.return_column = version == 1 ? cursor__byte(body) : cursor__uleb(body);
	if (!read_augmentation(section, letters, body, cie))
		return false;
	cie->common.instructions = *body;
	return !body->overrun;
}

static bool add_function(struct table_maker *maker, const struct frame_section *section,
			 const struct cie *cie, struct cursor body)
{
	uint64_t address = read_encoded(&section->part, &body, cie->address_encoding);
	uint64_t size = read_encoded(&section->part, &body, cie->address_encoding & 0x0f);
	struct cfi_function function = { address, .size = size };

	if (cie->has_augmentation_data)
		cursor__take(&body, cursor__uleb(&body));
	if (body.overrun)
		return false;
	function.instructions = body;
	table_builder__work(&maker->builder, maker->elf->header.e_phnum);
	/* A linker leaves the entries of the functions that it has dropped, at address 0. */
	if (!address || !elf_file__code_offset(maker->elf, address, size, &function.start))
		return true;
	if (section->visit)
		section->visit(section->context, address, size);
	if (section->visit || add_context_start(maker, function.start, size))
		return true;
	if (cie->is_signal_frame)
		table_builder__add_span(&maker->builder, function.start, function.start + size,
					RULE_SIGNAL);
	else if (table_builder__begin_span(&maker->builder, function.start, function.start + size))
		cfi_program__run(&cie->common, &function, &maker->builder);
	return true;
}

/* Past a broken entry, nothing tells which code has rules, so no part of the section is used. */
static int add_section(struct table_maker *maker, const struct frame_section *section,
		       struct error *err)
{
	struct cursor cursor = elf_part__at(&section->part, 0);
	uint64_t functions_left = section->max_functions;
	struct cie cie = { .offset = UINT64_MAX };

	while (cursor.left >= sizeof(uint32_t) && functions_left && !maker->builder.failure) {
		size_t offset = section->part.bytes.size - cursor.left;
		struct frame_entry entry;
		bool sound = read_entry(section, &cursor, &entry);

		if (sound && entry.kind == ENTRY_FDE) {
			functions_left--;
			if (cie.offset == UINT64_MAX || cie.offset != entry.cie_offset)
				sound = read_cie(section, maker->arch, entry.cie_offset, &cie);
			sound = sound && add_function(maker, section, &cie, entry.body);
		}
		if (!sound)
			return error__set(err, EBADMSG, "its %s is broken at offset %#zx",
					  section->is_eh_frame ? ".eh_frame" : ".debug_frame",
					  offset);
	}
	return 0;
}

/* The way that the program itself would find it, for a file that has lost its section headers. */
static int read_by_segment(const struct elf_file *elf, const GElf_Phdr *segment,
			   struct frame_section *section, struct error *err)
{
	autopart struct elf_part header = { 0 };
	const uint8_t *encodings;
	struct cursor cursor;
	uint64_t address = 0;

	if (elf_file__read_loaded(elf, segment->p_vaddr, 32, &header, err))
		return -err->code;
	cursor = elf_part__at(&header, 0);
	encodings = cursor__take(&cursor, 4);
	if (encodings) {
		address = read_encoded(&header, &cursor, encodings[1]);
		section->max_functions = read_encoded(&header, &cursor, encodings[2]);
	}
	if (cursor.overrun)
		return error__set(err, EBADMSG, "its .eh_frame_hdr is broken");
	return elf_file__read_loaded(elf, address, ELF_PART_MAX_SIZE, &section->part, err);
}

static int read_eh_frame(struct table_maker *maker, function_visit *visit, void *context,
			 struct error *err)
{
	struct frame_section section = {
		.is_eh_frame = true, .max_functions = UINT64_MAX, .visit = visit, .context = context
	};
	const GElf_Shdr *named = elf_file__section(maker->elf, ".eh_frame");
	const GElf_Phdr *index = NULL;
	int ret;

	for (size_t i = 0; i < maker->elf->nr_segments; i++)
		if (maker->elf->segments[i].p_type == PT_GNU_EH_FRAME &&
		    maker->elf->segments[i].p_filesz)
			index = &maker->elf->segments[i];
	if (!named && (!index || maker->elf->section_names.size))
		return 0;
	ret = named ? elf_file__read_section(maker->elf, named, &section.part, err) :
		      read_by_segment(maker->elf, index, &section, err);
	ret = ret ?: add_section(maker, &section, err);
	elf_part__release(&section.part);
	return ret;
}

int add_eh_frame_rules(struct table_maker *maker, struct error *err)
{
	return read_eh_frame(maker, NULL, NULL, err);
}

bool eh_frame__list(const struct elf_file *elf, function_visit *visit, void *context)
{
	struct table_maker maker = { .elf = elf };

	return !elf->swapped && !read_eh_frame(&maker, visit, context, &(struct error){ 0 }) &&
	       !maker.builder.failure;
}

int add_debug_frame_rules(struct table_maker *maker, struct error *err)
{
	struct frame_section section = { .max_functions = UINT64_MAX };
	const struct elf_file *elf =
		elf_file__section(maker->elf, ".debug_frame") ? maker->elf : maker->debug_elf;
	int ret = elf_file__read_section(elf, elf_file__section(elf, ".debug_frame"), &section.part,
					 err);

	ret = ret ?: add_section(maker, &section, err);
	elf_part__release(&section.part);
	return ret;
}
