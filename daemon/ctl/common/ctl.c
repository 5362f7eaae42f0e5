// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/common/ctl.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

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

int ctl__parse(const struct ctl *ctl, void *target, int argc, char **argv, struct error *err)
{
	const struct option_row *const tables[] = { ctl->verb->options, NULL };
	struct option_parser parser = { tables, target, .err = err };

	return option__parse(&parser, argc, argv, argv);
}

int ctl__parse_name(const struct ctl *ctl, void *target, int argc, char **argv, bool required,
		    const char **name, struct error *err)
{
	argc = ctl__parse(ctl, target, argc, argv, err);
	*name = argc > 0 ? argv[0] : NULL;
	if (argc > 1)
		return error__usage(err, "unexpected argument '%s'", argv[1]);
	if (required && !argc)
		return error__usage(err, "'%s' needs the name of a session", ctl->verb->name);
	return argc < 0 ? argc : 0;
}
