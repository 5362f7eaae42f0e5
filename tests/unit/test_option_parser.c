// SPDX-License-Identifier: GPL-2.0-only
/* The parser of every command line. */
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/option.h"
#include "unit.h"

struct settings {
	bool quick;
	const char *name;
};

static const struct option_row rows[] = {
	{ .help = "Heading:" },
	{ "-q, --quick", option__set_flag, offsetof(struct settings, quick), true, "one\ntwo" },
	{ "-n, --name TEXT", option__set_text, offsetof(struct settings, name), 0, NULL },
	{ .synopsis = "--quiet" },
	{ 0 },
};

static const struct option_row *const tables[] = { rows, NULL };

static void options_and_operands_mix(void **state)
{
	char *words[] = { "a", "-qn", "--", "-", "--quie", "--", "-q" };
	struct settings given = { 0 };
	struct error err;
	struct option_parser parser = { tables, &given, .err = &err };

	(void)state;
	assert_int_equal(option__parse(&parser, ARRAY_SIZE(words), words, words), 3);
	assert_true(given.quick);
	assert_string_equal(given.name, "--");
	assert_string_equal(words[0], "a");
	assert_string_equal(words[1], "-");
	assert_string_equal(words[2], "-q");
}

static void refusals_name_the_option(void **state)
{
	static char *const cases[][3] = {
		{ "-xq", "unknown option '-x'", "" },
		{ "--nmae=1", "unknown option '--nmae'", "Did you mean '--name'?" },
		{ "--q", "unknown option '--q'", "" },
		{ "--na", "option '--name' needs a value", "" },
		{ "--quick=1", "option '--quick' takes no value", "" },
		{ "stray", "unexpected argument 'stray'", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		struct option_parser parser = { tables, &(struct settings){ 0 }, .err = &err };

		assert_int_equal(option__parse(&parser, 1, cases[i], NULL), -EINVAL);
		assert_string_equal(err.cause, cases[i][1]);
		assert_string_equal(err.cure, cases[i][2]);
	}
}

/* Gives its word back if every parse saw just that one. */
static void *parse_often(void *word)
{
	struct settings given = { 0 };
	struct error err;
	struct option_parser parser = { tables, &given, .err = &err };

	for (int i = 0; i < 200000; i++)
		if (option__read(&parser, "-qn", word) != 2 || given.name != word)
			return NULL;
	return word;
}

static void threads_parse_at_once(void **state)
{
	pthread_t thread;
	void *ours, *theirs;

	(void)state;
	assert_int_equal(pthread_create(&thread, NULL, parse_often, "theirs"), 0);
	ours = parse_often("ours");
	pthread_join(thread, &theirs);
	assert_true(ours && theirs);
}

static void help_shows_the_rows_that_have_some(void **state)
{
	char text[256] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	(void)state;
	option__print_help(out, tables);
	fclose(out);
	assert_string_equal(text, "Heading:\n"
				  "  -q, --quick             one\n"
				  "                          two\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_and_operands_mix),
		cmocka_unit_test(refusals_name_the_option),
		cmocka_unit_test(threads_parse_at_once),
		cmocka_unit_test(help_shows_the_rows_that_have_some),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
