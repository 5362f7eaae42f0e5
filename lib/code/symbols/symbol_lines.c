// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/symbol_lines.h"

#include <string.h>

struct span {
	const char *at;
	const char *end;
};

static size_t span__size(struct span span)
{
	return span.end - span.at;
}

static bool span__is(struct span span, const char *text)
{
	return text && span__size(span) == strlen(text) && !memcmp(span.at, text, span__size(span));
}

/* isspace() is a call for each byte, and a kernel has five million. */
static bool is_space(unsigned char byte)
{
	return byte <= ' ' && (byte == ' ' || (byte >= '\t' && byte <= '\r'));
}

static void skip_spaces(struct span *span)
{
	while (span->at < span->end && is_space(*span->at))
		span->at++;
}

/* Takes the next line, without the white space around it. */
static struct span take_line(struct span *text)
{
	const char *newline = memchr(text->at, '\n', span__size(*text));
	struct span line = { text->at, newline ?: text->end };

	text->at = newline ? newline + 1 : text->end;
	skip_spaces(&line);
	while (line.end > line.at && is_space(line.end[-1]))
		line.end--;
	return line;
}

/* Whether any of eight bytes is at most a space. */
static bool may_have_space(const char *at)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return (bytes - ones * (' ' + 1)) & ~bytes & ones * 0x80;
}

static struct span take_word(struct span *line)
{
	struct span word = { line->at, line->at };

	while (line->end - word.end >= 8 && !may_have_space(word.end))
		word.end += 8;
	while (word.end < line->end && !is_space(*word.end))
		word.end++;
	line->at = word.end;
	skip_spaces(line);
	return word;
}

static bool take_hex(struct span *line, uint64_t *value)
{
	/* Each is one more than its value. */
	static const uint8_t digits[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	struct span word = take_word(line);
	uint64_t number = 0;

	if (span__size(word) > 2 && word.at[0] == '0' && (word.at[1] == 'x' || word.at[1] == 'X'))
		word.at += 2;
	for (const char *at = word.at; at < word.end; at++) {
		uint8_t digit = digits[(uint8_t)*at];

		if (!digit || number >> 60)
			return false;
		number = number << 4 | (digit - 1);
	}
	*value = number;
	return span__size(word);
}

uint64_t kallsyms__parse(const char *text, size_t size, const struct kallsyms_filter *filter,
			 struct symtab *table)
{
	struct span rest = { text, text + size };
	uint64_t reference = 0;

	while (span__size(rest)) {
		struct span line = take_line(&rest), type, name;
		struct symbol symbol = { 0 };

		if (!take_hex(&line, &symbol.start))
			continue;
		type = take_word(&line);
		name = take_word(&line);
		if (span__size(type) != 1 || !span__size(name) ||
		    !span__is(line, filter->module ?: ""))
			continue;
		if (!reference && span__is(name, filter->reference))
			reference = symbol.start;

		if (*type.at == 'T')
			symbol.binding = SYMBOL_GLOBAL;
		else if (*type.at == 't' || *type.at == 'w')
			symbol.binding = SYMBOL_LOCAL;
		else if (*type.at != 'W')
			continue;
		/* Arm marks the kind of code with symbols such as $x. */
		if (*name.at == '$' || symbol.start < filter->base)
			continue;
		symbol.start -= filter->base;
		symtab__add(table, symbol, name.at, span__size(name));
	}
	return reference;
}

void jit_map__parse(const char *text, size_t size, struct symtab *table)
{
	struct span rest = { text, text + size };

	while (span__size(rest)) {
		struct span line = take_line(&rest);
		struct symbol symbol = { 0 };

		if (take_hex(&line, &symbol.start) && take_hex(&line, &symbol.size) &&
		    symbol.size && span__size(line))
			symtab__add(table, symbol, line.at, span__size(line));
	}
}
