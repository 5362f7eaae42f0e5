// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/go_table.h"

#include "code/unwind/leb128.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)
#define WORD sizeof(uint64_t)
#define INDEX_ENTRY_SIZE 8
#define VALUES_OF_INLINE_INDEXES 2
#define DATA_OF_INLINE_TREE 3

/* The words of the runtime's moduledata. Each release has moved the later ones. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_DATA_BASES = 38,
	MODULE_WORDS = MODULE_DATA_BASES + GO_DATA_BASES
};

struct cursor go_table__at(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct cursor cursor = elf_part__at(&table->part, part);

	cursor__take(&cursor, offset);
	return cursor;
}

/* A NUL follows the table. */
const char *go_table__text(const struct go_table *table, uint64_t part, uint64_t offset)
{
	struct cursor text = go_table__at(table, part, offset);

	return text.left ? (const char *)text.at : "";
}

static bool is_header(const uint8_t *bytes, size_t size, struct go_header *header)
{
	if (size < sizeof(*header) || (load_u32(bytes) | 1) != MAGIC_GO_1_20)
		return false;
	memcpy(header, bytes, sizeof(*header));
	return !header->unused[0] && !header->unused[1] && header->pointer_size == WORD &&
	       (header->instruction_size == 1 || header->instruction_size == 2 ||
		header->instruction_size == 4) &&
	       header->names >= sizeof(*header) && header->names <= header->units &&
	       header->units <= header->files && header->files <= header->values &&
	       header->values <= header->functions && header->functions < size &&
	       header->nr_functions < (size - header->functions) / INDEX_ENTRY_SIZE;
}

/* In a position-independent binary, some linkers leave a pointer's value to its relocation. */
static void relocate(struct elf_part *part, const struct buf *relocations)
{
	const Elf64_Rela *all = (const void *)relocations->data;

	for (size_t i = 0; part->bytes.size >= WORD && i < relocations->size / sizeof(*all); i++) {
		uint64_t at = all[i].r_offset - part->address;

		if ((all[i].r_info == R_X86_64_RELATIVE || all[i].r_info == R_AARCH64_RELATIVE) &&
		    at <= part->bytes.size - WORD)
			memcpy(part->bytes.data + at, &all[i].r_addend, WORD);
	}
}

/* A program may carry another's table as data, so only its own moduledata shows which is its. */
static bool take_module(struct go_table *table, const struct elf_part *data)
{
	struct elf_part *part = &table->part;
	struct go_header header;

	for (size_t at = 0; at + MODULE_WORDS * WORD <= data->bytes.size; at += WORD) {
		const uint8_t *module = data->bytes.data + at;
		uint64_t address = load_u64(module + MODULE_HEADER * WORD);
		uint64_t skip = address - part->address;

		if (skip >= part->bytes.size ||
		    !is_header(part->bytes.data + skip, part->bytes.size - skip, &header) ||
		    load_u64(module + MODULE_NAMES * WORD) != address + header.names)
			continue;
		part->address = address;
		part->bytes.size -= skip;
		memmove(part->bytes.data, part->bytes.data + skip, part->bytes.size + 1);
		memcpy(table->data_bases, module + MODULE_DATA_BASES * WORD,
		       sizeof(table->data_bases));
		table->header = header;
		table->header.text_start = load_u64(module + MODULE_TEXT * WORD);
		table->before_1_20 = header.magic == MAGIC_GO_1_18;
		return true;
	}
	return false;
}

int go_table__read(struct go_table *table, const struct elf_file *elf, struct error *err)
{
	const GElf_Shdr *module =
		elf_file__section(elf, ".go.module") ?: elf_file__section(elf, ".noptrdata");
	const GElf_Shdr *rela =
		elf_file__section(elf, ".rela.dyn") ?: elf_file__section(elf, ".rela");
	const GElf_Shdr *functions = elf_file__section(elf, ".gopclntab");
	autopart struct elf_part data = { 0 }, relocations = { 0 };
	int ret;

	*table = (struct go_table){ 0 };
	if (!module)
		return 0;
	/* An external linker merges the first of these into the second. */
	functions = functions ?: elf_file__section(elf, ".data.rel.ro.gopclntab");
	functions = functions ?: elf_file__section(elf, ".data.rel.ro");
	ret = elf_file__read_section(elf, module, &data, err);
	ret = ret ?: elf_file__read_section(elf, rela, &relocations, err);
	ret = ret ?: elf_file__read_section(elf, functions, &table->part, err);
	if (ret)
		return ret;
	relocate(&data, &relocations.bytes);
	if (!take_module(table, &data))
		go_table__release(table);
	return 0;
}

void go_table__release(struct go_table *table)
{
	elf_part__release(&table->part);
	*table = (struct go_table){ 0 };
}

/* The index ends in one more entry, which is where the last function ends. */
static uint32_t entry_of(const struct go_table *table, uint64_t index)
{
	struct cursor at = go_table__at(table, table->header.functions, index * INDEX_ENTRY_SIZE);

	return cursor__u32(&at);
}

static uint32_t item_of(struct cursor *record, uint32_t count, uint32_t index, uint32_t otherwise)
{
	const uint8_t *items = cursor__array(record, count, sizeof(uint32_t));

	return items && index < count ? load_u32(items + index * sizeof(uint32_t)) : otherwise;
}

bool go_table__function(const struct go_table *table, uint64_t index, struct go_function *function)
{
	struct cursor at = go_table__at(table, table->header.functions, index * INDEX_ENTRY_SIZE);
	uint32_t entry = cursor__u32(&at), offset = cursor__u32(&at), next = cursor__u32(&at);
	struct cursor record = go_table__at(table, table->header.functions, offset);
	uint32_t nr_values;
	uint8_t nr_data;

	if (at.overrun || next <= entry || cursor__u32(&record) != entry)
		return false;
	function->start = table->header.text_start + entry;
	function->size = next - entry;
	function->name = go_table__text(table, table->header.names, cursor__u32(&record));
	cursor__take(&record, 8); /* its arguments' size, and where it returns after a panic */
	function->frame_sizes = cursor__u32(&record);
	function->files = cursor__u32(&record);
	function->lines = cursor__u32(&record);
	nr_values = cursor__u32(&record);
	function->unit = cursor__u32(&record);
	cursor__take(&record, table->before_1_20 ? 1 : 5); /* its first line, and its kind */
	function->flags = cursor__byte(&record);
	cursor__byte(&record);
	nr_data = cursor__byte(&record);
	function->inline_indexes = item_of(&record, nr_values, VALUES_OF_INLINE_INDEXES, 0);
	function->inline_tree = item_of(&record, nr_data, DATA_OF_INLINE_TREE, GO_NO_DATA);
	return !record.overrun;
}

bool go_table__function_at(const struct go_table *table, uint64_t address,
			   struct go_function *function)
{
	uint64_t offset = address - table->header.text_start, first = 0;

	for (uint64_t count = table->header.nr_functions; count > 1; count -= count / 2)
		first += entry_of(table, first + count / 2) <= offset ? count / 2 : 0;
	return table->header.nr_functions && go_table__function(table, first, function) &&
	       address - function->start < function->size;
}

struct go_values go_values__begin(const struct go_table *table, uint32_t offset)
{
	struct go_values values = { .instruction_size = table->header.instruction_size,
				    .value = UINT32_MAX };

	if (offset)
		values.left = go_table__at(table, table->header.values, offset);
	return values;
}

/* Pairs of a change in the value, and the length of the code that then has it. */
bool go_values__next(struct go_values *values)
{
	uint32_t change = cursor__uleb(&values->left), length;

	/* Only the first run can keep the value. */
	if (!change && values->end)
		return false;
	length = cursor__uleb(&values->left);
	values->value += change & 1 ? ~(change >> 1) : change >> 1;
	values->start = values->end;
	values->end += (uint64_t)length * values->instruction_size;
	return !values->left.overrun && (change || length);
}
