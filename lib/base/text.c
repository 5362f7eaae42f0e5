// SPDX-License-Identifier: GPL-2.0-only
#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the printable UTF-8 character at s, or 0. */
static size_t printable_length(const unsigned char *s)
{
	static const uint32_t smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	size_t length = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;
	uint32_t code = s[0] & (0x7f >> length);

	if (s[0] < 0x80)
		return s[0] >= 0x20 && s[0] != 0x7f;
	if (s[0] < 0xc2 || s[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

char *text__printable(char *out, size_t size, const char *text)
{
	const unsigned char *s = (const unsigned char *)text;
	size_t used = 0;

	while (*s) {
		size_t length = printable_length(s);

		if (used + (length ? length : 4) >= size)
			break;
		if (length) {
			memcpy(out + used, s, length);
			used += length;
			s += length;
		} else {
			used += snprintf(out + used, size - used, "\\x%02x", *s++);
		}
	}
	out[used] = '\0';
	return out;
}

char *text__add_character(char *out, unsigned int character)
{
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*out++ = (char)(more ? 0xff80 >> more | character >> 6 * more : character ?: '?');
	while (more--)
		*out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return out;
}
