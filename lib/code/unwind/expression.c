// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 8

struct evaluation {
	struct flat_expression stack[MAX_DEPTH];
	size_t depth;
};

static bool push(struct evaluation *evaluation, uint64_t base, uint64_t offset)
{
	if (evaluation->depth == MAX_DEPTH)
		return false;
	evaluation->stack[evaluation->depth++] =
		(struct flat_expression){ base, BASE_UNKNOWN, .offset = offset };
	return true;
}

static bool is_constant(const struct flat_expression *value)
{
	return value->base == BASE_UNKNOWN && value->index == BASE_UNKNOWN && !value->load;
}

static bool push_register(struct evaluation *evaluation, struct expression_context *context,
			  uint64_t number, uint64_t offset)
{
	if (number == context->arch->pc && number != NO_REGISTER) {
		context->used_pc = true;
		return push(evaluation, BASE_UNKNOWN, context->pc + offset);
	}
	return number < context->arch->nr_registers && push(evaluation, number, offset);
}

static bool add(struct flat_expression *a, const struct flat_expression *b)
{
	if (is_constant(b)) {
		*(a->load ? &a->addend : &a->offset) += b->offset;
		return true;
	}
	if (a->load || b->load || (a->base != BASE_UNKNOWN && b->base != BASE_UNKNOWN) ||
	    (a->index != BASE_UNKNOWN && b->index != BASE_UNKNOWN))
		return false;
	a->base = a->base == BASE_UNKNOWN ? b->base : a->base;
	a->index = a->index == BASE_UNKNOWN ? b->index : a->index;
	a->offset += b->offset;
	return true;
}

static bool fold(uint8_t operation, uint64_t *a, uint64_t b)
{
	switch (operation) {
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_or:
		*a |= b;
		return true;
	case DW_OP_shl:
		*a = b < 64 ? *a << b : 0;
		return true;
	case DW_OP_shr:
		*a = b < 64 ? *a >> b : 0;
		return true;
	case DW_OP_ge:
		*a = (int64_t)*a >= (int64_t)b;
		return true;
	case DW_OP_lt:
		*a = (int64_t)*a < (int64_t)b;
		return true;
	default:
		return false;
	}
}

static bool combine(struct evaluation *evaluation, uint8_t operation)
{
	struct flat_expression *a, *b;

	if (evaluation->depth < 2)
		return false;
	b = &evaluation->stack[--evaluation->depth];
	a = b - 1;
	if (operation == DW_OP_plus)
		return add(a, b);
	if (!is_constant(b))
		return false;
	if (operation == DW_OP_minus) {
		b->offset = -b->offset;
		return add(a, b);
	}
	if (is_constant(a))
		return fold(operation, &a->offset, b->offset);
	/* OpenSSL keeps its caller's sp above an array whose length is in a register. */
	if (operation != DW_OP_mul || b->offset != 8 || a->load || a->index != BASE_UNKNOWN ||
	    a->base >= UNWIND_REGISTERS)
		return false;
	*a = (struct flat_expression){ BASE_UNKNOWN, a->base, .offset = 8 * a->offset };
	return true;
}

/* The operations that compilers, linkers and hand-written assembly use to describe frames. */
static bool run(struct evaluation *evaluation, struct expression_context *context,
		struct cursor *code)
{
	struct flat_expression *top =
		evaluation->depth ? &evaluation->stack[evaluation->depth - 1] : NULL;
	uint8_t operation = cursor__byte(code);
	uint64_t number;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(evaluation, BASE_UNKNOWN, operation - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s: /* each size in turn, unsigned and then signed */
		number = operation - DW_OP_const1u;
		return push(evaluation, BASE_UNKNOWN,
			    cursor__number(code, 1 << number / 2, number % 2));
	case DW_OP_constu:
	case DW_OP_consts:
		return push(evaluation, BASE_UNKNOWN,
			    cursor__leb128(code, operation == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(evaluation, context, operation - DW_OP_breg0,
				     cursor__sleb(code));
	case DW_OP_bregx:
		number = cursor__uleb(code);
		return push_register(evaluation, context, number, cursor__sleb(code));
	case DW_OP_plus_uconst:
		return push(evaluation, BASE_UNKNOWN, cursor__uleb(code)) &&
		       combine(evaluation, DW_OP_plus);
	case DW_OP_deref:
		if (!top || top->load)
			return false;
		top->load = true;
		return true;
	case DW_OP_drop:
		evaluation->depth -= !!top;
		return top;
	default:
		return combine(evaluation, operation);
	}
}

bool expression__flatten(struct cursor code, struct expression_context *context,
			 struct flat_expression *result)
{
	struct evaluation evaluation = { .depth = 0 };

	if (context->starts_with_cfa)
		push(&evaluation, BASE_CFA, 0);
	while (code.left)
		if (!run(&evaluation, context, &code))
			return false;
	if (code.overrun || !evaluation.depth)
		return false;
	*result = evaluation.stack[evaluation.depth - 1];
	return result->base != BASE_UNKNOWN;
}
