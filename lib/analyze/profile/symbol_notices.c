// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/symbol_notices.h"

#include <ctype.h>

#include "base/io.h"
#include "code/symbols/locate.h"

#define MAX_PROBLEMS_TOLD 5
#define SOME_NAMES "the names of "
#define NO_NAMES "no function names for "

int symbols__check_read(const struct symbols *symbols, struct error *err)
{
	if (!symbols__read_error(symbols))
		return 0;
	return error__errno(err, symbols__read_error(symbols),
			    "cannot read symbols back from a temporary file in %s",
			    io__temporary_folder());
}

static int compare_problems(const void *left, const void *right)
{
	const struct symbols_problem *a = left, *b = right;

	return strcmp(a->path, b->path) ?: strcmp(a->reason, b->reason);
}

/* By path, since the order in which threads met them is chance. */
int symbols__tell_problems(const struct symbols *symbols, size_t known, const struct strings *paths,
			   const struct observer *observer)
{
	size_t listed, count = 0;
	const struct symbols_problem *all = symbols__problems(symbols, &listed);
	autofree struct symbols_problem *problems = calloc(listed + 1, sizeof(*problems));

	if (!problems)
		return -ENOMEM;
	for (size_t i = known; i < listed; i++)
		if (!paths || strings__find(paths, all[i].path) >= 0)
			problems[count++] = all[i];
	qsort(problems, count, sizeof(*problems), compare_problems);
	for (size_t i = 0; i < MIN(count, MAX_PROBLEMS_TOLD); i++)
		observer__notice(observer, "%s%s: %s",
				 problems[i].has_names ? SOME_NAMES : NO_NAMES, problems[i].path,
				 problems[i].reason);
	if (count > MAX_PROBLEMS_TOLD)
		observer__notice(observer, NO_NAMES "%zu more binaries", count - MAX_PROBLEMS_TOLD);
	return 0;
}

bool symbol_notice__may_be_of(const char *text, const struct strings *paths)
{
	const char *start = *text == *NO_NAMES ? NO_NAMES : SOME_NAMES;

	if (strncmp(text, start, strlen(start)) != 0)
		return false;
	text += strlen(start);
	for (size_t i = 0; i < paths->count; i++) {
		size_t length = strlen(paths->items[i]);

		if (isdigit((unsigned char)*text) ||
		    (!strncmp(text, paths->items[i], length) && text[length] == ':'))
			return true;
	}
	return false;
}

void symbols__tell_fetch_error(const struct symbols *symbols, const struct observer *observer)
{
	int code = symbols__fetch_error(symbols);

	if (code)
		observer__notice(observer, "no debug files from DEBUGINFOD_URLS: %s",
				 code == ELIBACC ? "libdebuginfod is not installed" :
						   strerror(code));
}
