/* SPDX-License-Identifier: GPL-2.0-only */
/* Arithmetic over the counts of events, in the language of perf's metrics. */
#pragma once

#include "base/buf.h"
#include "base/intern.h"

/* Of one text. perf's longest formula has 1,316 characters, and nests 16 deep. */
#define FORMULA_MAX_LENGTH 32768
#define FORMULA_MAX_DEPTH 100
/* Of a formula with all that it refers to. */
#define FORMULA_MAX_STEPS 2048
#define FORMULA_MAX_NAME 200

/* The other operators are their own signs: | ^ & < > + - * / % */
enum {
	STEP_NUMBER = '0',
	STEP_NAME = 'x',
	STEP_MIN = 'n',
	STEP_MAX = 'm',
	STEP_RATIO = 'd', /* 0 where a quotient would divide by 0 */
	STEP_IF = '?',	  /* the first operand if the third is not 0, and else the second */
};

/* It has no padding. */
struct formula_step {
	uint32_t op;
	uint32_t operands[3]; /* earlier steps; or, of a name, its place among the names */
	double number;
};

/* Equal parts are one step, and what needs no count is worked out at once. Zero is an empty one. */
struct formula {
	struct formula_step *steps;
	size_t nr_steps;
	const char **names;
	size_t nr_names;
	unsigned int depth;
	struct interner known_steps, known_names;
};

#define autoformula __attribute__((cleanup(formula__release)))
void formula__release(struct formula *formula);

/* Each of these gives the step that has the result, or a negative errno. */

/*
 * Says what a name stands for. function is "" unless the name is its argument, as in has_event(x).
 * The name has no backslashes left, and a slash for each plain @. It may parse another text.
 */
typedef int formula_resolver(void *context, struct formula *formula, const char *function,
			     const char *name, struct error *err);
/* Without a resolver, each name is a count and there are no functions of names. */
int formula__parse(struct formula *formula, const char *text, formula_resolver *resolve,
		   void *context, struct error *err);
int formula__number(struct formula *formula, double number, struct error *err);
int formula__name(struct formula *formula, const char *name, struct error *err);
/* An operand may be an error, which is handed on. */
int formula__apply(struct formula *formula, int op, int left, int right, struct error *err);

/* Writes one step with all that it needs, as text that parses without a resolver. */
void formula__print(const struct formula *formula, int step, struct buf *out);
/* counts has a value for each name. NAN after a division by 0. */
double formula__value(const struct formula *formula, int step, const double *counts);
