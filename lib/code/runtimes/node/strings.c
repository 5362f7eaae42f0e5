// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/node/strings.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "code/runtimes/node/objects.h"

#define MAX_UNITS 256
#define MAX_NESTING 256
#define ELLIPSIS "..."

/* The bits of a string's type. */
#define FIRST_OTHER_TYPE 128
#define SHAPE 7
#define ONE_BYTE 8
#define UNCACHED 16 /* only a method of its owner's can tell where an external one lies */

enum shape {
	SEQUENTIAL,
	CONS,
	EXTERNAL,
	SLICED,
	THIN = 5
};

#define FIRST 16  /* the units, or the string that it begins with or lies in */
#define SECOND 24 /* the rest of a cons, a slice's offset, or external units */

int32_t v8_string__length(uint64_t string)
{
	return v8__type(string) < FIRST_OTHER_TYPE ?
		       MAX((int32_t)v8__field(string, V8_STRING_LENGTH), -1) :
		       -1;
}

static size_t read_units(uint64_t data, uint16_t type, uint32_t from, uint16_t *units, size_t nr)
{
	uint8_t bytes[V8_RUN_MAX];

	if (!(type & ONE_BYTE))
		return walk__read(data + 2ULL * from, units, 2 * nr) ? nr : 0;
	if (!walk__read(data + from, bytes, nr))
		return 0;
	for (size_t i = 0; i < nr; i++)
		units[i] = bytes[i];
	return nr;
}

size_t v8_string__read_run(uint64_t string, uint32_t from, uint16_t *units, size_t room)
{
	size_t nr = MIN(room, V8_RUN_MAX);

	for (size_t i = 0; i < MAX_NESTING; i++) {
		int64_t length = v8_string__length(string), first_length;
		uint64_t first = v8__field(string, FIRST), second = v8__field(string, SECOND);
		uint16_t type = v8__type(string);

		if (from >= length)
			return 0;
		nr = MIN(nr, (size_t)length - from);
		switch (type & SHAPE) {
		case SEQUENTIAL:
			return read_units(string - V8_TAG + FIRST, type, from, units, nr);
		case EXTERNAL:
			return type & UNCACHED ? 0 : read_units(second, type, from, units, nr);
		case CONS:
			first_length = v8_string__length(first);
			if (first_length < 0)
				return 0;
			string = from < first_length ? first : second;
			from -= from < first_length ? 0 : first_length;
			break;
		case SLICED:
			from += v8__integer(second);
			string = first;
			break;
		case THIN:
			string = first;
			break;
		default:
			return 0;
		}
	}
	return 0;
}

static char *add_units(char *out, const uint16_t *units, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		uint32_t c = units[i];

		if (c >> 10 == 0xd800 >> 10 && i + 1 < nr && units[i + 1] >> 10 == 0xdc00 >> 10)
			c = 0x10000 + ((c & 0x3ff) << 10) + (units[++i] & 0x3ff);
		out = text__add_character(out, c);
	}
	return out;
}

bool v8_string__read(uint64_t string, bool keep_end, char text[RUNTIME_NAME_MAX])
{
	int32_t length = v8_string__length(string), kept = MIN(length, MAX_UNITS);
	uint32_t skipped = keep_end ? length - kept : 0;
	uint16_t units[MAX_UNITS];

	if (length < 0)
		return false;
	for (int32_t done = 0, nr; done < kept; done += nr) {
		nr = v8_string__read_run(string, skipped + done, units + done, kept - done);
		if (!nr)
			return false;
	}
	text = add_units(stpcpy(text, skipped ? ELLIPSIS : ""), units, kept);
	stpcpy(text, kept < length && !keep_end ? ELLIPSIS : "");
	return true;
}
