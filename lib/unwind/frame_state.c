// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/frame_state.h"

#include <dwarf.h>
#include <endian.h>
#include <string.h>

#define MAX_DEPTH 16

struct expression_stack {
	const struct frame_state *frame;
	uint64_t cfa;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	bool is_value; /* the result is the register's value, and not the place where it is saved */
};

bool frame_state__read(const struct frame_state *frame, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - frame->stack_start;

	if (frame->stack.size < sizeof(*value) || offset > frame->stack.size - sizeof(*value))
		return false;
	memcpy(value, frame->stack.data + offset, sizeof(*value));
	*value = le64toh(*value);
	return true;
}

static bool push(struct expression_stack *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		return false;
	machine->stack[machine->depth++] = value;
	return true;
}

static bool pop(struct expression_stack *machine, uint64_t *value)
{
	if (!machine->depth)
		return false;
	*value = machine->stack[--machine->depth];
	return true;
}

static bool push_register(struct expression_stack *machine, uint64_t number, uint64_t offset)
{
	uint64_t value;

	return frame_state__get(machine->frame, number, &value) && push(machine, value + offset);
}

static bool run_binary(struct expression_stack *machine, uint8_t atom)
{
	uint64_t a, b;

	if (!pop(machine, &b) || !pop(machine, &a))
		return false;
	switch (atom) {
	case DW_OP_plus:
		return push(machine, a + b);
	case DW_OP_minus:
		return push(machine, a - b);
	case DW_OP_mul:
		return push(machine, a * b);
	case DW_OP_and:
		return push(machine, a & b);
	case DW_OP_or:
		return push(machine, a | b);
	case DW_OP_shl:
		return b < 64 && push(machine, a << b);
	case DW_OP_shr:
		return b < 64 && push(machine, a >> b);
	case DW_OP_ge:
		return push(machine, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(machine, (int64_t)a < (int64_t)b);
	default:
		return false;
	}
}

/* The operations that compilers, linkers and hand-written assembly use to describe frames. */
static bool run(struct expression_stack *machine, const Dwarf_Op *op)
{
	uint64_t top;

	switch (op->atom) {
	case DW_OP_call_frame_cfa:
		return push(machine, machine->cfa);
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(machine, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(machine, op->number, 0);
	case DW_OP_stack_value:
		machine->is_value = true;
		return true;
	case DW_OP_plus_uconst:
		return pop(machine, &top) && push(machine, top + op->number);
	case DW_OP_deref:
		return pop(machine, &top) && frame_state__read(machine->frame, top, &top) &&
		       push(machine, top);
	case DW_OP_dup:
		return machine->depth && push(machine, machine->stack[machine->depth - 1]);
	case DW_OP_drop:
		return pop(machine, &top);
	default:
		return run_binary(machine, op->atom);
	}
}

static bool evaluate(struct expression_stack *machine, const Dwarf_Op *ops, size_t nr_ops,
		     uint64_t *result)
{
	for (size_t i = 0; i < nr_ops; i++) {
		if (!run(machine, &ops[i]))
			return false;
	}
	return pop(machine, result);
}

bool frame_state__cfa(const struct frame_state *frame, const Dwarf_Op *ops, size_t nr_ops,
		      uint64_t *cfa)
{
	return evaluate(&(struct expression_stack){ .frame = frame }, ops, nr_ops, cfa);
}

bool frame_state__fetch(const struct frame_state *frame, const Dwarf_Op *ops, size_t nr_ops,
			uint64_t cfa, uint64_t *value)
{
	struct expression_stack machine = { .frame = frame, .cfa = cfa };

	return evaluate(&machine, ops, nr_ops, value) &&
	       (machine.is_value || frame_state__read(frame, *value, value));
}
