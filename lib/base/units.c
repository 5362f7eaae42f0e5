// SPDX-License-Identifier: GPL-2.0-only
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define SPACE " \t\r\n"

struct unit {
	const char *names; /* each between spaces */
	uint64_t scale;
};

static const struct unit size_units[] = {
	{ "  b byte bytes ", 1 },
	{ " k kb kib ", UINT64_C(1) << 10 },
	{ " m mb mib ", UINT64_C(1) << 20 },
	{ " g gb gib ", UINT64_C(1) << 30 },
	{ " t tb tib ", UINT64_C(1) << 40 },
	{ NULL, 0 },
};

static const struct unit span_units[] = {
	{ " ns nsec ", 1 },
	{ " us usec ", USEC },
	{ " ms msec ", MSEC },
	{ "  s sec secs second seconds ", SEC },
	{ " m min mins minute minutes ", 60 * SEC },
	{ " h hr hrs hour hours ", 3600 * SEC },
	{ " d day days ", 86400 * SEC },
	{ " w week weeks ", 7 * 86400 * SEC },
	{ NULL, 0 },
};

int units__parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
			struct error *err)
{
	const char *digits = text + strspn(text, SPACE);
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*digits) || end[strspn(end, SPACE)])
		return error__usage(err, "'%s' is not a whole number", text);
	if (errno || value < min || value > max)
		return error__usage(err, "'%s' is not between %" PRIu64 " and %" PRIu64, text, min,
				    max);
	*number = value;
	return 0;
}

/* Takes one number and its unit, adding their product to the total. */
static bool take_amount(const char **text, const struct unit *units, uint64_t *total)
{
	const char *s = *text + strspn(*text, SPACE);
	size_t length = strspn(s, "0123456789.");
	char number[32], word[16], *end;
	long double value;

	if (!length || length >= sizeof(number))
		return false;
	snprintf(number, sizeof(number), "%.*s", (int)length, s);
	value = strtold(number, &end);
	s += length + strspn(s + length, SPACE);
	for (length = 0; isalpha((unsigned char)s[length]); length++)
		;
	if (*end || length + 3 > sizeof(word))
		return false;
	snprintf(word, sizeof(word), " %.*s ", (int)length, s);
	*text = s + length + strspn(s + length, SPACE);

	while (units->names && !strcasestr(units->names, word))
		units++;
	/* "1 30" could mean anything, so only the last amount may go without its unit. */
	if (!units->names || (!length && **text))
		return false;
	value = value * units->scale + 0.5L;
	if (value + *total >= INT64_MAX)
		return false;
	*total += (uint64_t)value;
	return true;
}

int units__parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	const char *rest = text;
	uint64_t total = 0;

	if (!take_amount(&rest, size_units, &total) || *rest) {
		error__usage(err, "'%s' is not a size", text);
		return error__cure(err, "Write a number and a unit, such as 512K, 64M or 1.5G.");
	}
	*bytes = total;
	return 0;
}

int units__parse_span(const char *text, uint64_t *ns, struct error *err)
{
	const char *rest = text;
	uint64_t total = 0;

	do {
		if (!take_amount(&rest, span_units, &total)) {
			error__usage(err, "'%s' is not a length of time", text);
			return error__cure(
				err, "Write a number and a unit, such as 500ms, 30s, 1h30m or 7d.");
		}
	} while (*rest);
	*ns = total;
	return 0;
}

int units__check_limit(const char *text, bool is_span, struct error *err)
{
	const char *end = strchr(text, '\0'), *month = is_span ? strchr(text, 'M') : NULL;

	while (end > text && strchr(SPACE, end[-1]))
		end--;
	if (!strpbrk(text, "123456789") ||
	    (isalpha((unsigned char)end[-1]) && (!month || isalpha((unsigned char)month[1]))))
		return 0;
	error__usage(err, "'%s' has no clear unit, which a limit that deletes needs", text);
	err->code = EDOM;
	return error__cure(err, UNITS_CURE);
}

char *units__format_size(char out[UNITS_TEXT], uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(names) && bytes >= size_units[i + 1].scale)
		i++;
	snprintf(out, UNITS_TEXT, "%.*f %s", bytes % size_units[i].scale ? 1 : 0,
		 (double)bytes / (double)size_units[i].scale, names[i]);
	return out;
}

char *units__format_span(char out[UNITS_TEXT], uint64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s", "min", "h", "d" };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(names) && ns >= span_units[i + 1].scale)
		i++;
	snprintf(out, UNITS_TEXT, "%.*f %s", ns % span_units[i].scale ? 1 : 0,
		 (double)ns / (double)span_units[i].scale, names[i]);
	return out;
}
