// SPDX-License-Identifier: GPL-2.0-only
/*
 * Go's own table of frame sizes, from Go 1.18 on, which stripping leaves. By frame pointers alone,
 * a function that has no frame would seem to be called by its caller's caller.
 */
#include "unwind/leb128.h"
#include "unwind/sources.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

struct go_header {
	uint32_t magic;
	uint8_t unused[2], instruction_size, pointer_size;
	uint64_t nr_functions, nr_files, text_start;
	uint64_t names, units, files, values, functions; /* offsets of tables */
};

struct go_table {
	struct elf_part part;
	struct go_header header;
};

static struct cursor cursor_in(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct cursor cursor = { .at = table->part.bytes.data, .left = table->part.bytes.size };

	cursor__take(&cursor, part);
	cursor__take(&cursor, offset);
	return cursor;
}

/* Pairs of a change in the frame's size, and the length of the code that then has it. */
static void add_frame_sizes(struct table_maker *maker, const struct go_table *table,
			    struct cursor values, uint64_t place, uint32_t end)
{
	uint32_t frame_size = UINT32_MAX, change;

	while (place < end && (change = cursor__uleb(&values)) &&
	       table_builder__work(&maker->builder, 1)) {
		struct unwind_rule rule = { .kind = RULE_INEXPRESSIBLE };

		frame_size += change & 1 ? ~(change >> 1) : change >> 1;
		if (frame_size < INT32_MAX / 2)
			rule = maker->arch->go_rule(frame_size);
		table_builder__add_row(&maker->builder, place, &rule);
		place += (uint64_t)(uint32_t)cursor__uleb(&values) * table->header.instruction_size;
	}
}

/* The goroutine that called this one may by now be running on another thread. */
static bool leaves_its_caller(const struct go_table *table, uint32_t name_offset)
{
	static const char mcall[] = "runtime.mcall";
	struct cursor name = cursor_in(table, table->header.names, name_offset);

	return name.left >= sizeof(mcall) && !memcmp(name.at, mcall, sizeof(mcall));
}

static void add_function(struct table_maker *maker, const struct go_table *table,
			 struct cursor function, uint32_t start, uint32_t end)
{
	uint32_t name, frame_sizes;
	uint8_t flags;

	cursor__u32(&function);
	name = cursor__u32(&function);
	cursor__take(&function, 8);
	frame_sizes = cursor__u32(&function);
	cursor__take(&function, table->header.magic == MAGIC_GO_1_18 ? 17 : 21);
	flags = cursor__byte(&function);
	/* C code that Go's linker has taken in has no sizes. */
	if (function.overrun || !frame_sizes)
		return;
	if (flags & FLAG_TOP_FRAME || leaves_its_caller(table, name))
		table_builder__add_span(&maker->builder, start, end, RULE_ENTRY);
	else if (flags & FLAG_WRITES_SP)
		table_builder__add_span(&maker->builder, start, end, RULE_STACK_SWITCH);
	else if (table_builder__begin_span(&maker->builder, start, end))
		add_frame_sizes(maker, table, cursor_in(table, table->header.values, frame_sizes),
				start, end);
}

static void add_functions(struct table_maker *maker, const struct go_table *table)
{
	struct cursor index = cursor_in(table, table->header.functions, 0);
	uint32_t entry = cursor__u32(&index), start;

	for (uint64_t i = 0; i < table->header.nr_functions; i++) {
		uint32_t offset = cursor__u32(&index), next = cursor__u32(&index);

		if (index.overrun ||
		    !table_builder__work(&maker->builder, 1 + maker->elf.header.e_phnum))
			return;
		if (next > entry &&
		    elf_parts__code_offset(&maker->elf, table->header.text_start + entry,
					   next - entry, &start))
			add_function(maker, table,
				     cursor_in(table, table->header.functions, offset), start,
				     start + (next - entry));
		entry = next;
	}
}

/* Go's own linker puts Go's code first. After another linker, nothing cheap says where it is. */
static uint64_t start_of_text(const struct elf_parts *elf)
{
	const Elf64_Shdr *text = elf_parts__section(elf, ".text");

	return text && !elf_parts__section(elf, ".eh_frame") ? text->sh_addr : 0;
}

int add_go_rules(struct table_maker *maker, struct error *err)
{
	const Elf64_Shdr *section =
		elf_parts__section(&maker->elf, ".gopclntab") ?:
			elf_parts__section(&maker->elf, ".data.rel.ro.gopclntab");
	struct go_table table = { 0 };
	struct go_header *header = &table.header;
	int ret = section ? elf_parts__read_section(&maker->elf, section, &table.part, err) : 0;

	if (!ret && table.part.bytes.size >= sizeof(*header))
		memcpy(header, table.part.bytes.data, sizeof(*header));
	/* It is 0 where a relocation fills it in, and from Go 1.26 on. */
	header->text_start = header->text_start ?: start_of_text(&maker->elf);
	if ((header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) &&
	    header->pointer_size == 8 && header->text_start)
		add_functions(maker, &table);
	elf_part__release(&table.part);
	return ret;
}
