// SPDX-License-Identifier: GPL-2.0-only
/*
 *   text   = { choice ";" } choice          $1 is the first part, $2 the second, and so on
 *   choice = infix [ "if" infix "else" choice ]
 *   infix  = factor { operator factor }
 *   factor = number | name | "$" number | "-" factor | "(" choice ")"
 *          | ( "min" | "max" | "d_ratio" ) "(" choice "," choice ")" | name "(" name ")"
 */
#include "perfdata/formula.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/cleanup.h"

#define SPACE " \t\r\n"

/* From those that bind least. */
static const char *const operators[] = { "|", "^", "&", "<>", "+-", "*/%" };
#define NR_RANKS ((int)ARRAY_SIZE(operators))

static const char *const functions[128] = {
	[STEP_MIN] = "min", [STEP_MAX] = "max", [STEP_RATIO] = "d_ratio"
};

void formula__release(struct formula *formula)
{
	free(formula->steps);
	free(formula->names);
	interner__release(&formula->known_steps);
	interner__release(&formula->known_names);
	*formula = (struct formula){ 0 };
}

static double calculate(uint32_t op, double a, double b, double c)
{
	if (op == STEP_IF)
		return isnan(c) ? NAN : c != 0 ? a : b;
	if (isnan(a) || isnan(b))
		return NAN;
	switch (op) {
	case '|':
		return a != 0 || b != 0;
	case '^':
		return (a != 0) != (b != 0);
	case '&':
		return a != 0 && b != 0;
	case '<':
		return a < b;
	case '>':
		return a > b;
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	case '%':
		return fmod(trunc(a), trunc(b));
	case STEP_MIN:
		return fmin(a, b);
	case STEP_MAX:
		return fmax(a, b);
	default:
		return b != 0 ? a / b : op == STEP_RATIO ? 0 : NAN;
	}
}

double formula__value(const struct formula *formula, int step, const double *counts)
{
	double values[FORMULA_MAX_STEPS];

	values[0] = 0;
	for (int i = 0; i <= step; i++) {
		const struct formula_step *each = &formula->steps[i];
		const uint32_t *of = each->operands;

		values[i] = each->op == STEP_NUMBER ? each->number :
			    each->op == STEP_NAME   ? counts[*of] :
						      calculate(each->op, values[of[0]],
								values[of[1]], values[of[2]]);
	}
	return values[step];
}

static int add_step(struct formula *formula, struct formula_step step, struct error *err)
{
	size_t index;

	if (!interner__add(&formula->known_steps, &step, sizeof(step), &index))
		return error__oom(err);
	if (index >= FORMULA_MAX_STEPS)
		return error__set(err, E2BIG, "a formula has at most %d steps", FORMULA_MAX_STEPS);
	if (index == formula->nr_steps && !ARRAY_APPEND(formula->steps, formula->nr_steps))
		return error__oom(err);
	formula->steps[index] = step;
	return (int)index;
}

int formula__number(struct formula *formula, double number, struct error *err)
{
	number = isfinite(number) ? number : NAN;
	return add_step(formula, (struct formula_step){ STEP_NUMBER, .number = number }, err);
}

int formula__name(struct formula *formula, const char *name, struct error *err)
{
	size_t index;
	const char *kept = interner__add(&formula->known_names, name, strlen(name) + 1, &index);

	if (!kept ||
	    (index == formula->nr_names && !ARRAY_APPEND(formula->names, formula->nr_names)))
		return error__oom(err);
	formula->names[index] = kept;
	return add_step(formula, (struct formula_step){ STEP_NAME, .operands = { index } }, err);
}

static bool is_number(const struct formula *formula, int step, double number)
{
	return formula->steps[step].op == STEP_NUMBER && formula->steps[step].number == number;
}

int formula__apply(struct formula *formula, int op, int left, int right, struct error *err)
{
	const struct formula_step *steps = formula->steps;

	if (left < 0 || right < 0)
		return MIN(left, right);
	if (steps[left].op == STEP_NUMBER && steps[right].op == STEP_NUMBER)
		return formula__number(
			formula, calculate(op, steps[left].number, steps[right].number, 0), err);
	/* Intel's formulas add "0 * slots" only to have perf open that event. */
	if ((op == '*' && (is_number(formula, left, 0) || is_number(formula, right, 1))) ||
	    (op == '+' && is_number(formula, right, 0)))
		return left;
	if (op == '+' && is_number(formula, left, 0))
		return right;
	return add_step(formula, (struct formula_step){ op, .operands = { left, right } }, err);
}

struct formula_parser {
	struct formula *formula;
	const char *text, *next;
	formula_resolver *resolve;
	void *context;
	struct error *err;
	int *parts;
	size_t nr_parts;
};

static char peek(struct formula_parser *p)
{
	p->next += strspn(p->next, SPACE);
	return *p->next;
}

static bool is_plain(char c)
{
	return isascii(c) && (isalnum(c) || c == '_' || c == '.' || c == ':');
}

static bool accept(struct formula_parser *p, const char *word)
{
	size_t length = strlen(word);

	if (!peek(p) || strncmp(p->next, word, length) != 0 ||
	    (isalpha((unsigned char)*word) && is_plain(p->next[length])))
		return false;
	p->next += length;
	return true;
}

static int expected(struct formula_parser *p, const char *what)
{
	return error__set(p->err, EINVAL, "a formula needs %s at character %td", what,
			  p->next - p->text + 1);
}

/* Gives the step, if the word follows it. */
static int ended_by(struct formula_parser *p, int step, const char *word)
{
	return step < 0 || accept(p, word) ? step : expected(p, word);
}

static int take_name(struct formula_parser *p, char name[FORMULA_MAX_NAME + 1])
{
	size_t length = 0;

	for (char c = peek(p); is_plain(c) || c == '@' || c == '#' || (c == '\\' && p->next[1]);
	     c = *++p->next) {
		if (length == FORMULA_MAX_NAME)
			return expected(p, "a shorter name");
		name[length++] = (char)(c == '\\' ? *++p->next : c == '@' ? '/' : c);
	}
	name[length] = '\0';
	return length && *name != '.' ? 0 : expected(p, "a number or a name");
}

static int take_choice(struct formula_parser *p);

static int take_named(struct formula_parser *p)
{
	char name[FORMULA_MAX_NAME + 1], argument[FORMULA_MAX_NAME + 1];
	int first, ret = take_name(p, name);

	if (ret)
		return ret;
	if (!accept(p, "("))
		return p->resolve ? p->resolve(p->context, p->formula, "", name, p->err) :
				    formula__name(p->formula, name, p->err);
	for (int op = 0; op < (int)ARRAY_SIZE(functions); op++) {
		if (!functions[op] || strcmp(name, functions[op]) != 0)
			continue;
		first = ended_by(p, take_choice(p), ",");
		return first < 0 ? first :
				   formula__apply(p->formula, op, first,
						  ended_by(p, take_choice(p), ")"), p->err);
	}
	if (!p->resolve)
		return expected(p, "a known function");
	return ended_by(p, take_name(p, argument), ")") ?:
		       p->resolve(p->context, p->formula, name, argument, p->err);
}

static int take_factor(struct formula_parser *p)
{
	bool negative = accept(p, "-"), is_part = accept(p, "$");
	int step;

	if (isdigit((unsigned char)peek(p)) ||
	    (peek(p) == '.' && isdigit((unsigned char)p->next[1]))) {
		double number = strtod(p->next, (char **)&p->next);

		step = !is_part ? formula__number(p->formula, number, p->err) :
		       number >= 1 && number <= (double)p->nr_parts ?
				  p->parts[(size_t)number - 1] :
				  expected(p, "an earlier part");
	} else if (is_part) {
		return expected(p, "an earlier part");
	} else {
		step = accept(p, "(") ? ended_by(p, take_choice(p), ")") : take_named(p);
	}
	if (step < 0 || !negative)
		return step;
	return formula__apply(p->formula, '-', formula__number(p->formula, 0, p->err), step,
			      p->err);
}

static int take_infix(struct formula_parser *p, int rank)
{
	int step = rank == NR_RANKS ? take_factor(p) : take_infix(p, rank + 1);

	while (step >= 0 && rank < NR_RANKS && peek(p) && strchr(operators[rank], *p->next)) {
		char op = *p->next++;

		step = formula__apply(p->formula, op, step, take_infix(p, rank + 1), p->err);
	}
	return step;
}

static int take_alternative(struct formula_parser *p, int then)
{
	int condition = ended_by(p, take_infix(p, 0), "else");
	int other = condition < 0 ? condition : take_choice(p);
	const struct formula_step *known;

	if (other < 0)
		return other;
	known = &p->formula->steps[condition];
	if (known->op == STEP_NUMBER)
		return isnan(known->number) ? condition : known->number != 0 ? then : other;
	return add_step(p->formula,
			(struct formula_step){ STEP_IF, .operands = { then, other, condition } },
			p->err);
}

/* Every recursion passes through here, a resolver's too. */
static int take_choice(struct formula_parser *p)
{
	int step;

	if (p->formula->depth == FORMULA_MAX_DEPTH)
		return error__set(p->err, E2BIG, "a formula nests at most %d deep",
				  FORMULA_MAX_DEPTH);
	p->formula->depth++;
	step = take_infix(p, 0);
	if (step >= 0 && accept(p, "if"))
		step = take_alternative(p, step);
	p->formula->depth--;
	return step;
}

int formula__parse(struct formula *formula, const char *text, formula_resolver *resolve,
		   void *context, struct error *err)
{
	struct formula_parser parser = { formula, text, text, resolve, context, .err = err };
	int step, *part;

	if (strnlen(text, FORMULA_MAX_LENGTH + 1) > FORMULA_MAX_LENGTH)
		return error__set(err, E2BIG, "a formula has at most %d characters",
				  FORMULA_MAX_LENGTH);
	do {
		step = take_choice(&parser);
		part = ARRAY_APPEND(parser.parts, parser.nr_parts);
		if (part)
			*part = step;
		else
			step = error__oom(err);
	} while (step >= 0 && accept(&parser, ";"));
	free(parser.parts);
	return step >= 0 && peek(&parser) ? expected(&parser, "an operator") : step;
}

struct formula_printer {
	const struct formula *formula;
	struct buf *out;
	uint16_t uses[FORMULA_MAX_STEPS];
	uint16_t parts[FORMULA_MAX_STEPS]; /* from 1, of the steps that have been written */
};

static int nr_operands(const struct formula_step *step)
{
	return step->op == STEP_NUMBER || step->op == STEP_NAME ? 0 : step->op == STEP_IF ? 3 : 2;
}

static void print_name(struct buf *out, const char *name)
{
	for (const char *c = name; *c; c++) {
		bool bare = c == name ? isalpha((unsigned char)*c) || *c == '#' :
					is_plain(*c) || *c == '/';

		buf__printf(out, "%s%c", bare ? "" : "\\", bare && *c == '/' ? '@' : *c);
	}
}

static void print_number(struct buf *out, double number)
{
	char brief[32];

	snprintf(brief, sizeof(brief), "%.15g", number);
	if (isnan(number))
		buf__printf(out, "(0 / 0)");
	else
		buf__printf(out, "%.*g", strtod(brief, NULL) == number ? 15 : 17, number);
}

/* An operator that binds less than the least rank gets brackets. A choice has the rank -1. */
static void print_step(struct formula_printer *p, uint32_t index, int least)
{
	const struct formula_step *step = &p->formula->steps[index];
	int rank = NR_RANKS - 1;

	while (rank >= 0 && !strchr(operators[rank], (int)step->op))
		rank--;
	if (p->parts[index]) {
		buf__printf(p->out, "$%u", p->parts[index]);
	} else if (step->op == STEP_NAME) {
		print_name(p->out, p->formula->names[*step->operands]);
	} else if (step->op == STEP_NUMBER) {
		print_number(p->out, step->number);
	} else if (functions[step->op]) {
		buf__printf(p->out, "%s(", functions[step->op]);
		print_step(p, step->operands[0], -1);
		buf__printf(p->out, ", ");
		print_step(p, step->operands[1], -1);
		buf__printf(p->out, ")");
	} else {
		buf__printf(p->out, "%s", rank < least ? "(" : "");
		print_step(p, step->operands[0], MAX(rank, 0));
		if (step->op == STEP_IF) {
			buf__printf(p->out, " if ");
			print_step(p, step->operands[2], 0);
			buf__printf(p->out, " else ");
		} else {
			buf__printf(p->out, " %c ", (int)step->op);
		}
		print_step(p, step->operands[1], rank + 1);
		buf__printf(p->out, "%s", rank < least ? ")" : "");
	}
}

void formula__print(const struct formula *formula, int step, struct buf *out)
{
	struct formula_printer printer = { formula, .out = out };
	uint16_t nr_parts = 0;

	printer.uses[step] = 1;
	for (int i = step; i >= 0; i--)
		for (int o = 0; printer.uses[i] && o < nr_operands(&formula->steps[i]); o++)
			printer.uses[formula->steps[i].operands[o]]++;
	for (int i = 0; i < step; i++) {
		if (printer.uses[i] < 2 || !nr_operands(&formula->steps[i]))
			continue;
		print_step(&printer, i, -1);
		buf__printf(out, "; ");
		printer.parts[i] = ++nr_parts;
	}
	print_step(&printer, step, -1);
}
