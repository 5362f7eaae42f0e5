// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "perfdata/formula.h"
#include "unit.h"

/* A name counts as much as it is long. */
static double work_out(const char *text, struct buf *written)
{
	autoformula struct formula formula = { 0 };
	double counts[FORMULA_MAX_STEPS];
	struct error err;
	int step = formula__parse(&formula, text, NULL, NULL, &err);

	if (step < 0)
		fail_msg("%s: %s", text, err.cause);
	for (size_t i = 0; i < formula.nr_names; i++)
		counts[i] = (double)strlen(formula.names[i]);
	formula__print(&formula, step, written);
	return formula__value(&formula, step, counts);
}

static void formulas_have_their_values_before_and_after_they_are_written(void **state)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "aaaaaaaa / aa / aa", 2 },
		{ "aaaaaaaa / (aa / aa)", 8 },
		{ "a - (aa - aaaa) - a", 2 },
		{ "a + aa * aaa % aaaa", 3 },
		{ "-aa * -1.5e1 - .5", 29.5 },
		{ "aa < a + aa & a > 0", 1 },
		{ "a | a ^ 1", 1 },
		{ "(a | a) ^ 1", 0 },
		{ "aa if a > aa else aaa if a else 9", 3 },
		{ "(aa if a else aaa) * aa", 4 },
		{ "min(aa, max(a, aaa if a else 0))", 2 },
		{ "d_ratio(aa, a - a) + d_ratio(a, aaaa)", 0.25 },
		{ "page\\-faults + cpu@e\\,cmask\\=1@k + iffy + \\1", 11 + 15 + 4 + 1 },
		{ "a + aa; $1 * $1; $2 - $1", 6 },
		{ "a / 3 * (1 / 3) * 9", 1 },
		{ "a / (a - a)", NAN },
		{ "max(a / 0, 1)", NAN },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autobuf struct buf written = { 0 }, again = { 0 };
		double value = work_out(cases[i].text, &written);
		double later = work_out((char *)written.data, &again);

		if (isnan(cases[i].value) ?
			    !isnan(value) || !isnan(later) :
			    !(fabs(value - cases[i].value) < 1e-12) || later != value)
			fail_msg("%s gives %g, and %g as %s", cases[i].text, value, later,
				 written.data);
	}
}

static void what_is_not_needed_is_not_written(void **state)
{
	autobuf struct buf written = { 0 };

	(void)state;
	work_out("(a if 2 > 1 else b) / (c + d) + 0 * slots - e / (c + d)", &written);
	assert_string_equal(written.data, "c + d; a / $1 - e / $1");
}

static void assert_refused(const char *text, const char *cause)
{
	autoformula struct formula formula = { 0 };
	struct error err;

	assert_true(formula__parse(&formula, text, NULL, NULL, &err) < 0);
	if (!strstr(err.cause, cause))
		fail_msg("%.40s: %s", text, err.cause);
}

static void bad_formulas_and_those_past_a_limit_are_refused(void **state)
{
	autobuf struct buf deep = { 0 }, wide = { 0 }, lengthy = { 0 }, name = { 0 };

	(void)state;
	assert_refused("", "a number or a name at character 1");
	assert_refused("a b", "an operator at character 3");
	assert_refused("(a", ") at character 3");
	assert_refused("a if b", "else");
	assert_refused("min(a)", ", at");
	assert_refused("has_event(a)", "a known function");
	assert_refused("a; $2", "an earlier part");
	assert_refused(". + a", "a number");
	for (int i = 0; i < FORMULA_MAX_LENGTH; i++) {
		buf__printf(&deep, "(");
		buf__printf(&wide, "%s", i <= FORMULA_MAX_STEPS ? "a+" : "");
		buf__printf(&lengthy, "1+");
		buf__printf(&name, "a");
	}
	assert_refused((char *)deep.data, "nests at most");
	assert_refused((char *)wide.data, "steps");
	assert_refused((char *)lengthy.data, "characters");
	assert_refused((char *)name.data, "a shorter name");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formulas_have_their_values_before_and_after_they_are_written),
		cmocka_unit_test(what_is_not_needed_is_not_written),
		cmocka_unit_test(bad_formulas_and_those_past_a_limit_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
