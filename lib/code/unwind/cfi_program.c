// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/cfi_program.h"

#include <dwarf.h>

#include "code/unwind/expression.h"

#define MAX_REMEMBERED 16
#define NO_SLOT NR_RULE_SLOTS
/* Return addresses are stripped whether they are signed or not, so these two change nothing. */
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c
#define CFA_NEGATE_RA_STATE 0x2d

struct cfi_state {
	struct unwind_rule rule; /* its slots */
	uint64_t cfa_register, cfa_offset;
	struct cursor cfa_expression; /* in place of those two, if it is not empty */
	bool is_entry;
};

struct cfi_program {
	const struct cfi_common *common;
	const struct cfi_function *function;
	struct table_builder *builder;
	uint64_t done; /* bytes of the function that have their rows */
	struct cfi_state now, initial;
	size_t nr_remembered;
	struct cfi_state *remembered;
};

static const struct rule_value unknown_value = { .base = BASE_UNKNOWN };

static bool fits(uint64_t value, int64_t limit)
{
	return (int64_t)value >= -limit && (int64_t)value <= limit;
}

static unsigned int slot_of(const struct cfi_program *program, uint64_t number)
{
	if (number == program->common->return_column)
		return SLOT_RETURN_ADDRESS;
	for (unsigned int slot = SLOT_SP; number < UNWIND_REGISTERS && slot < NR_RULE_SLOTS; slot++)
		if (program->common->arch->slot_registers[slot] == number)
			return slot;
	return NO_SLOT;
}

static struct rule_value value_of(uint64_t base, uint64_t offset, bool load)
{
	return base <= BASE_CFA && fits(offset, RULE_VALUE_MAX_OFFSET) ?
		       (struct rule_value){ (int64_t)offset, base, load } :
		       unknown_value;
}

static void set_register(struct cfi_program *program, uint64_t number, struct rule_value value)
{
	unsigned int slot = slot_of(program, number);

	if (slot != NO_SLOT)
		unwind_rule__restore(&program->now.rule, slot, value);
	if (slot == SLOT_RETURN_ADDRESS)
		program->now.is_entry = false;
}

/* Gives a register the rule that it has in another state. */
static void reset_register(struct cfi_program *program, uint64_t number,
			   const struct cfi_state *from)
{
	unsigned int slot = slot_of(program, number);
	struct unwind_rule *rule = &program->now.rule;

	if (slot == NO_SLOT)
		return;
	rule->restored = (rule->restored & ~(1 << slot)) | (from->rule.restored & 1 << slot);
	rule->slots[slot] = from->rule.slots[slot];
	if (slot == SLOT_RETURN_ADDRESS)
		program->now.is_entry = from->is_entry;
}

static struct rule_value value_of_expression(const struct cfi_program *program, struct cursor code,
					     bool gives_place)
{
	struct expression_context context = { program->common->arch, .starts_with_cfa = true };
	struct flat_expression flat;

	if (!table_builder__work(program->builder, code.left) ||
	    !expression__flatten(code, &context, &flat) || context.used_pc ||
	    flat.index != BASE_UNKNOWN || flat.addend || (flat.load && gives_place))
		return unknown_value;
	return value_of(flat.base, flat.offset, flat.load || gives_place);
}

/* Adds the row for the next byte of code. Returns whether it holds for the bytes after it too. */
static bool add_row(struct cfi_program *program)
{
	const struct cfi_common *common = program->common;
	const struct cfi_state *state = &program->now;
	struct expression_context context = { common->arch,
					      .pc = program->function->address + program->done };
	struct flat_expression cfa = { state->cfa_register, BASE_UNKNOWN,
				       .offset = state->cfa_offset };
	struct unwind_rule rule = state->rule;
	bool usable = state->cfa_expression.left ?
			      expression__flatten(state->cfa_expression, &context, &cfa) :
			      state->cfa_register < common->arch->nr_registers;

	table_builder__work(program->builder, 1 + state->cfa_expression.left);
	rule.kind = usable && fits(cfa.offset, INT32_MAX) && fits(cfa.addend, INT32_MAX) ?
			    RULE_CALL :
			    RULE_INEXPRESSIBLE;
	if (state->is_entry)
		rule.kind = RULE_ENTRY;
	rule.cfa_base = cfa.base;
	rule.cfa_index = cfa.index;
	rule.cfa_load = cfa.load;
	rule.cfa_offset = cfa.offset;
	rule.cfa_addend = cfa.addend;
	if (!(rule.restored & 1 << SLOT_RETURN_ADDRESS))
		unwind_rule__restore(&rule, SLOT_RETURN_ADDRESS,
				     common->return_column < common->arch->nr_registers ?
					     value_of(common->return_column, 0, false) :
					     unknown_value);
	rule.frame_record = common->arch->has_frame_record(&rule);
	table_builder__add_row(program->builder, program->function->start + program->done, &rule);
	return !context.used_pc;
}

static void advance(struct cfi_program *program, uint64_t bytes)
{
	uint64_t end = program->done + MIN(bytes, program->function->size - program->done);

	while (program->done < end && !program->builder->failure && !add_row(program))
		program->done++;
	program->done = end;
}

/* The instructions that begin with a register's number. */
static bool run_for_register(struct cfi_program *program, uint8_t operation, struct cursor *code)
{
	uint64_t number = cursor__uleb(code), factor = program->common->data_factor, operand;
	struct rule_value value;

	switch (operation) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		program->now.cfa_offset = operation == DW_CFA_def_cfa ? cursor__uleb(code) :
									cursor__sleb(code) * factor;
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_register:
		program->now.cfa_register = number;
		program->now.cfa_expression.left = 0;
		return true;
	case DW_CFA_restore_extended:
		reset_register(program, number, &program->initial);
		return true;
	case DW_CFA_same_value:
		reset_register(program, number, &(struct cfi_state){ 0 });
		return true;
	case DW_CFA_undefined:
		set_register(program, number, unknown_value);
		program->now.is_entry |= number == program->common->return_column;
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		operand = cursor__leb128(code, operation == DW_CFA_offset_extended_sf);
		value = value_of(BASE_CFA, operand * factor, true);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		value = value_of(BASE_CFA, -cursor__uleb(code) * factor, true);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		operand = cursor__leb128(code, operation == DW_CFA_val_offset_sf);
		value = value_of(BASE_CFA, operand * factor, false);
		break;
	case DW_CFA_register:
		operand = cursor__uleb(code);
		value = operand < program->common->arch->nr_registers ?
				value_of(operand, 0, false) :
				unknown_value;
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		value = value_of_expression(program, cursor__part(code, cursor__uleb(code)),
					    operation == DW_CFA_expression);
		break;
	default:
		return false;
	}
	set_register(program, number, value);
	return true;
}

static bool run_one(struct cfi_program *program, struct cursor *code)
{
	const struct cfi_common *common = program->common;
	uint8_t operation = cursor__byte(code), operand = operation & 0x3f;

	switch (operation & 0xc0 ?: operation) {
	case DW_CFA_advance_loc:
		advance(program, operand * common->code_factor);
		return true;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		operand = 1 << (operation - DW_CFA_advance_loc1);
		advance(program, cursor__number(code, operand, false) * common->code_factor);
		return true;
	case DW_CFA_offset:
		set_register(program, operand,
			     value_of(BASE_CFA, cursor__uleb(code) * common->data_factor, true));
		return true;
	case DW_CFA_restore:
		reset_register(program, operand, &program->initial);
		return true;
	case DW_CFA_def_cfa_offset:
		program->now.cfa_offset = cursor__uleb(code);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		program->now.cfa_offset = cursor__sleb(code) * common->data_factor;
		return true;
	case DW_CFA_def_cfa_expression:
		program->now.cfa_expression = cursor__part(code, cursor__uleb(code));
		return program->now.cfa_expression.left;
	case DW_CFA_remember_state:
		if (program->nr_remembered == MAX_REMEMBERED)
			return false;
		program->remembered[program->nr_remembered++] = program->now;
		return true;
	case DW_CFA_restore_state:
		if (!program->nr_remembered)
			return false;
		program->now = program->remembered[--program->nr_remembered];
		return true;
	case DW_CFA_GNU_args_size:
		cursor__uleb(code);
		return true;
	case DW_CFA_nop:
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		return true;
	default:
		return run_for_register(program, operation, code);
	}
}

static bool run_all(struct cfi_program *program, struct cursor code)
{
	if (!table_builder__work(program->builder, code.left))
		return false;
	while (code.left)
		if (!run_one(program, &code))
			return false;
	return !code.overrun;
}

void cfi_program__run(const struct cfi_common *common, const struct cfi_function *function,
		      struct table_builder *builder)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	struct cfi_program program = { common, function, builder, .now.cfa_register = NO_REGISTER,
				       .remembered = remembered };
	bool sound = run_all(&program, common->instructions);

	program.initial = program.now;
	if (sound && run_all(&program, function->instructions)) {
		advance(&program, function->size);
		return;
	}
	builder->nr_broken++;
	table_builder__add_row(builder, function->start + program.done,
			       &(struct unwind_rule){ .kind = RULE_INEXPRESSIBLE });
}
