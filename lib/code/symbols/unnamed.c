// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/unnamed.h"

#include <ctype.h>

#include "code/symbols/binary.h"
#include "code/unwind/sources.h"

const char *code_place__format(const struct code_place *place, char out[PLACE_TEXT])
{
	char *end = strchr(build_id__format(&place->build_id, out), '\0');
	size_t room = out + PLACE_TEXT - end;

	if (place->in_file)
		snprintf(end, room, ":0x%" PRIx64 "+0x%" PRIx64, place->map_offset, place->address);
	else
		snprintf(end, room, ":0x%" PRIx64, place->address);
	return out;
}

bool code_place__parse(const char *text, struct code_place *place)
{
	struct build_id *id = &place->build_id;
	char *end;

	*place = (struct code_place){ 0 };
	for (; id->size < BUILD_ID_MAX && isxdigit((unsigned char)text[0]) && text[1]; text += 2)
		id->bytes[id->size++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	if (*text != ':' || !text[1])
		return false;
	place->address = strtoull(text + 1, &end, 16);
	place->in_file = *end == '+';
	if (place->in_file)
		place->map_offset = TAKE(place->address, strtoull(end + 1, &end, 16));
	return !*end;
}

const char *code_place__build(const char *text, char out[PLACE_TEXT])
{
	snprintf(out, PLACE_TEXT, "%.*s:", (int)MIN(strcspn(text, ":"), BUILD_ID_TEXT), text);
	return out;
}

const char *unnamed__name(const char *path, const char *digits, char out[UNNAMED_TEXT])
{
	const char *name = basename(path), *end = strstr(name, DELETED_MARK) ?: strchr(name, '\0');

	snprintf(out, UNNAMED_TEXT, "%.*s+0x%.16s", (int)MIN(end - name, NAME_MAX), name, digits);
	return out;
}

static void add_function(void *table, uint64_t start, uint64_t size)
{
	symtab__add(table, (struct symbol){ .start = start, .size = size }, "", 0);
}

static struct symtab *unwound_functions(struct binary *binary)
{
	struct symtab *table = &binary->unwound;
	autoelf struct elf_file *file = NULL;

	if (TAKE(binary->tried_unwound, true) || binary->layout.no_offsets)
		return table;
	file = binary__open(binary);
	if (!file || !eh_frame__list(file, add_function, table) || symtab__index(table))
		symtab__release(table);
	symbols__keep_table(binary->symbols, table);
	return table;
}

/* One entry may cover several functions, and those that have symbols are no part of this one. */
uint64_t binary__unnamed_start(struct binary *binary, uint64_t address)
{
	const struct symbol *function = symtab__find(unwound_functions(binary), address);
	uint64_t edge = symtab__edge(&binary->table, address);

	return function ? MAX(function->start, edge) : address;
}

bool binary__has_edge(struct binary *binary, uint64_t after, uint64_t address)
{
	return symtab__edge(unwound_functions(binary), address) > after;
}
