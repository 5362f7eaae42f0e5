// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/python/code.h"

#include "base/text.h"
#include <string.h>

#include "code/runtimes/notes.h"
#include "code/runtimes/python/layout.h"

#define ELLIPSIS "..."
/* A byte of Latin-1 can take two of UTF-8. */
#define UTF8_MAX (2 * WALK_TEXT_MAX + sizeof(ELLIPSIS))
#define NO_LINE 0

/* A code object's table of lines, and the ranges that it comes to. */
struct line_table {
	const uint8_t *bytes;
	size_t size;
	uint32_t first_line;
	bool is_whole;

	size_t nr;
	struct line_range ranges[PYTHON_LINES_MAX + 3];
};

/* Python holds a byte of a file's name that is not UTF-8 as a surrogate. */
static char *add_character(char *out, uint32_t c)
{
	if (c < 0xdc80 || c > 0xdcff)
		return text__add_character(out, c);
	*out = (char)c;
	return out + 1;
}

static const char *to_utf8(char out[UTF8_MAX], const struct walk_text *text, bool kept_end)
{
	bool sound = text->size <= WALK_TEXT_MAX &&
		     (text->width == 1 || text->width == 2 || text->width == 4);
	char *end = out;

	if (sound && text->cut && kept_end)
		end = stpcpy(end, ELLIPSIS);
	for (size_t at = 0; sound && at + text->width <= text->size; at += text->width) {
		uint32_t c = 0;

		memcpy(&c, text->data + at, text->width);
		end = add_character(end, c);
	}
	if (sound && text->cut && !kept_end)
		end = stpcpy(end, ELLIPSIS);
	*end = '\0';
	return out;
}

static void add_range(struct line_table *table, int32_t end, uint32_t line)
{
	struct line_range *last = &table->ranges[table->nr - 1];

	if (line == last->line)
		last->end = end;
	else if (end > last->end)
		table->ranges[table->nr++] = (struct line_range){ end, line };
}

/* 3.9: pairs of steps in bytes and in lines, each to where a line begins. */
static void read_starts(struct line_table *table)
{
	uint32_t line = table->first_line;
	int32_t end = 0;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		end += table->bytes[i];
		add_range(table, end, line);
		line += (int8_t)table->bytes[i + 1];
	}
	if (table->is_whole)
		add_range(table, INT32_MAX, line);
}

/* 3.10: pairs of a range's bytes and its step in lines. A position counts instructions. */
static void read_ranges(struct line_table *table)
{
	uint32_t line = table->first_line;
	int32_t end = 0;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		int8_t step = (int8_t)table->bytes[i + 1];

		line += step == INT8_MIN ? 0 : step;
		end += table->bytes[i];
		add_range(table, end / 2, step == INT8_MIN ? NO_LINE : line);
	}
}

/* Six bits to a byte, the lowest first, with the sign in the lowest of all. */
static bool read_step(const struct line_table *table, size_t at, uint32_t *step)
{
	uint32_t value = 0;

	for (int shift = 0; at < table->size && shift < 32; at++, shift += 6) {
		value |= (uint32_t)(table->bytes[at] & 63) << shift;
		if (!(table->bytes[at] & 64)) {
			*step = value & 1 ? -(value >> 1) : value >> 1;
			return true;
		}
	}
	return false;
}

/* From 3.11: only an entry's first byte has the top bit, above its form and its instructions. */
static void read_locations(struct line_table *table)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		LONG_FORM,
		NO_LOCATION
	};
	uint32_t line = table->first_line;
	int32_t end = 0;

	for (size_t i = 0; i < table->size; i++) {
		uint32_t form = table->bytes[i] >> 3 & 15, step = 0;

		if (!(table->bytes[i] & 128))
			continue;
		if (form >= ONE_LINE && form < NO_COLUMNS)
			step = form - ONE_LINE;
		else if ((form == NO_COLUMNS || form == LONG_FORM) &&
			 !read_step(table, i + 1, &step))
			return;
		line += step;
		end += 2 * ((table->bytes[i] & 7) + 1);
		add_range(table, end, form == NO_LOCATION ? NO_LINE : line);
	}
}

static void read_lines(struct line_table *table, const struct python_note *note, size_t size)
{
	table->bytes = note->lines;
	table->size = size;
	table->first_line = note->first_line;
	table->is_whole = size == note->lines_size;
	/* A frame that has not begun is just before its first instruction. */
	table->ranges[0] = (struct line_range){ -2, NO_LINE };
	table->nr = 1;
	add_range(table, 0, table->first_line);
	if (note->minor == 9)
		read_starts(table);
	else if (note->minor == 10)
		read_ranges(table);
	else
		read_locations(table);
}

void python_code__learn(const struct sampled_note *head, size_t size)
{
	const struct python_note *note = (const struct python_note *)head;
	size_t lines_size = size - offsetof(struct python_note, lines);
	char name[UTF8_MAX], file[UTF8_MAX];
	static struct line_table table;

	if (lines_size > PYTHON_LINES_MAX || notes__has(head->key))
		return;
	read_lines(&table, note, lines_size);
	notes__add(head->key, &(struct function_name){ .name = to_utf8(name, &note->name, false),
						       .file = to_utf8(file, &note->file, true),
						       .lines = table.ranges,
						       .nr_lines = table.nr });
}
