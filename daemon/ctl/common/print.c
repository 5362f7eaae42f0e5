// SPDX-License-Identifier: GPL-2.0-only
/* Notices, errors and JSON, as every verb prints them. */
#include <getopt.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "ctl/common/ctl.h"

void ctl__notice(const char *fmt, ...)
{
	char line[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	fprintf(stderr, "perfrecd-ctl: %s\n", PRINTABLE(line));
}

void ctl__print_error(const struct error *err)
{
	char cure[sizeof(err->cure)], *rest = cure;

	ctl__notice("%s", err->cause);
	memcpy(cure, err->cure, sizeof(cure));
	while (rest && *rest)
		fprintf(stderr, "  %s\n", PRINTABLE(strsep(&rest, "\n")));
}

void ctl__print_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	putchar('\n');
}

int ctl__bad_option(int result, char **argv, struct error *err)
{
	const char *word = argv[optind - 1];

	if (result == ':')
		return error__usage(err, "option '%s' needs a value", word);
	if (optopt && strncmp(word, "--", 2) != 0)
		return error__usage(err, "unknown option '-%c'", optopt);
	return error__usage(err, "unknown option '%s'", word);
}
