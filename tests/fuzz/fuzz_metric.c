// SPDX-License-Identifier: GPL-2.0-only
/* A metric's definition in a file: its formula is parsed, worked out, written and parsed again. */
#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "perfdata/metric.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static double value_of(const struct formula *formula, int step)
{
	static double counts[FORMULA_MAX_STEPS];

	for (size_t i = 0; i < formula->nr_names; i++)
		counts[i] = (double)strlen(formula->names[i]);
	return formula__value(formula, step, counts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autofree char *text = strndup((const char *)data, size);
	autoformula struct formula first = { 0 }, second = { 0 };
	autobuf struct buf written = { 0 };
	struct error err = { 0 };
	struct metric_note note;
	double value;
	int step;

	if (!text)
		return 0;
	step = formula__parse(&first, metric_note__read(&note, text) ? note.formula : text, NULL,
			      NULL, &err);
	if (step < 0) {
		if (!err.cause[0])
			abort();
		return 0;
	}
	value = value_of(&first, step);
	formula__print(&first, step, &written);
	step = formula__parse(&second, (char *)written.data, NULL, NULL, &err);
	if (step < 0 ? step != -E2BIG : !isnan(value) && value_of(&second, step) != value)
		abort();
	return 0;
}
