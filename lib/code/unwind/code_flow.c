// SPDX-License-Identifier: GPL-2.0-only
/*
 * Works out rules from machine code that came without any, such as all of musl. It follows each
 * function from its first instruction, and keeps the result only if every path agrees on the depth
 * of the stack, and every return finds it empty.
 */
#include <string.h>

#include "base/cleanup.h"
#include "code/unwind/sources.h"

#define MAX_DEPTH RULE_VALUE_MAX_OFFSET
#define UNKNOWN_DEPTH (-1)
#define WORK_PER_INSTRUCTION 4

/* What is known of a byte of code. */
enum {
	IN_GAP = 1,
	IS_CALLED = 2,
	IS_POINTED_AT = 4,
	NEVER_RETURNS = 8,
	HAS_FRAME = 16,	 /* an instruction begins here, and its frame has been worked out */
	IS_ASSUMED = 32, /* but only for the function at hand, which may yet fail */
};

/* A frame before an instruction. Depths count down from sp at the function's entry. */
struct frame_shape {
	int32_t depth;
	int32_t fp_slot, link_slot; /* the depths at which these are saved, or 0 */
	bool fp_is_set;		    /* it points at fp_slot */
	bool outermost;
};

struct flow_step {
	uint32_t at;
	struct frame_shape shape;
};

struct code_flow {
	const struct unwind_arch *arch;
	const uint8_t *code;
	uint32_t size;
	uint8_t *flags;
	struct frame_shape *shapes;
	struct table_builder *builder;
	struct frame_shape at_switch; /* at the last indirect jump that was no tail call */

	/* For the function at hand. What follows a call comes last, as the call may not return. */
	struct buf steps, after_calls, reached;
	bool is_known, is_case; /* it is a function for certain; it is assumed to be a case */
	bool has_odd_call, confirmed;
};

static bool has_flag(const struct code_flow *flow, int64_t at, uint8_t flag)
{
	return at >= 0 && at < flow->size && flow->flags[at] & flag;
}

static bool decode(struct code_flow *flow, int64_t at, struct instruction *instruction)
{
	return has_flag(flow, at, IN_GAP) &&
	       table_builder__work(flow->builder, WORK_PER_INSTRUCTION) &&
	       flow->arch->decode(flow->code + at, flow->size - at, instruction);
}

static uint32_t skip_padding(struct code_flow *flow, uint32_t at)
{
	struct instruction instruction;

	while (decode(flow, at, &instruction) && instruction.flow == FLOW_PADDING &&
	       !(flow->flags[at] & IS_CALLED))
		at += instruction.size;
	return at;
}

/* Marks what is called, and then what never returns: a call of it can end a function. */
static void mark_targets(struct code_flow *flow)
{
	struct call_site {
		uint32_t target, next;
	} call;
	autobuf struct buf calls = { 0 };
	struct instruction instruction;

	for (uint32_t at = 0; at < flow->size;) {
		int64_t target;

		if (!decode(flow, at, &instruction)) {
			at += flow->arch->instruction_alignment;
			continue;
		}
		target = at + instruction.target;
		at += instruction.size;
		if (!instruction.has_target || target < 0 || target >= flow->size || target == at)
			continue;
		if (instruction.flow == FLOW_NEXT)
			flow->flags[target] |= IS_POINTED_AT;
		if (instruction.flow == FLOW_CALL) {
			flow->flags[target] |= IS_CALLED;
			buf__add(&calls, &(struct call_site){ target, at }, sizeof(call));
		}
	}
	for (size_t i = 0; i < calls.size; i += sizeof(call)) {
		memcpy(&call, calls.data + i, sizeof(call));
		if (has_flag(flow, skip_padding(flow, call.next), IS_CALLED))
			flow->flags[call.target] |= NEVER_RETURNS;
	}
}

static void note_save(const struct frame_shape *shape, int32_t *slot, int64_t place)
{
	if (!*slot && place >= 0 && place < shape->depth)
		*slot = shape->depth - place;
}

/* False if it loses track of the frame. */
static bool apply(const struct instruction *instruction, struct frame_shape *shape)
{
	int64_t depth = shape->depth;

	/* This is how the ABI has a thread's first function mark itself. */
	shape->outermost |= instruction->change == FP_CLEARED && !shape->fp_slot;
	if (shape->outermost)
		return true;
	if (instruction->change == SP_UNKNOWN || instruction->change == SP_FROM_FP) {
		if (!shape->fp_is_set)
			return false;
		shape->depth = UNKNOWN_DEPTH;
	}
	if (instruction->change == SP_FROM_FP)
		depth = shape->fp_slot - instruction->amount;
	else if (shape->depth == UNKNOWN_DEPTH)
		return true;
	else if (instruction->change == SP_GROWS)
		depth += instruction->amount;
	if (depth < 0 || depth > MAX_DEPTH - 8)
		return false;

	shape->depth = depth;
	if (shape->fp_slot > depth)
		shape->fp_slot = shape->fp_is_set = 0;
	if (shape->link_slot > depth)
		shape->link_slot = 0;
	if (instruction->saves_fp)
		note_save(shape, &shape->fp_slot, instruction->fp_place);
	if (instruction->saves_link)
		note_save(shape, &shape->link_slot, instruction->link_place);
	if (instruction->change == FP_FROM_SP && shape->fp_slot)
		shape->fp_is_set = depth - instruction->amount == shape->fp_slot;
	return true;
}

static bool agree(const struct frame_shape *a, const struct frame_shape *b)
{
	if (a->outermost || b->outermost)
		return a->outermost == b->outermost;
	return a->fp_slot == b->fp_slot && a->link_slot == b->link_slot &&
	       a->fp_is_set == b->fp_is_set && (a->fp_is_set || a->depth == b->depth);
}

static void add_step(struct buf *steps, uint32_t at, const struct frame_shape *shape)
{
	buf__add(steps, &(struct flow_step){ at, *shape }, sizeof(struct flow_step));
}

static bool take_step(struct buf *steps, struct flow_step *step)
{
	if (!steps->size)
		return false;
	steps->size -= sizeof(*step);
	memcpy(step, steps->data + steps->size, sizeof(*step));
	return true;
}

/* Notes where an instruction leads. False if that shows the shape to be wrong. */
static bool go_on(struct code_flow *flow, uint32_t at, const struct instruction *instruction,
		  const struct frame_shape *shape)
{
	int64_t target = instruction->has_target ? at + instruction->target : -1;
	bool is_empty = !shape->depth && !shape->outermost;

	switch (instruction->flow) {
	case FLOW_RETURN:
		flow->confirmed = true;
		return is_empty;
	case FLOW_TRAP:
		return true;
	case FLOW_CALL:
		/* Only a prologue readies sp, so an odd call follows one that never returns. */
		flow->has_odd_call |= flow->arch->link == NO_REGISTER ? shape->depth % 16 != 8 :
									!shape->link_slot;
		flow->confirmed |= !flow->has_odd_call && !flow->is_case;
		if (!has_flag(flow, target, NEVER_RETURNS))
			add_step(&flow->after_calls, at + instruction->size, shape);
		return true;
	case FLOW_JUMP:
	case FLOW_BRANCH:
		if (shape->outermost)
			return false;
		if (has_flag(flow, target, IS_CALLED) && is_empty)
			flow->confirmed = true;
		else if (has_flag(flow, target, IN_GAP))
			add_step(&flow->steps, target, shape);
		if (!instruction->has_target && shape->depth)
			flow->at_switch = *shape;
		if (instruction->flow == FLOW_JUMP)
			return true;
		break;
	default:
		break;
	}
	if (!has_flag(flow, at + instruction->size, IS_CALLED))
		add_step(&flow->steps, at + instruction->size, shape);
	return true;
}

static bool follow(struct code_flow *flow, struct flow_step step, bool after_call)
{
	struct instruction instruction;

	if (after_call) {
		uint32_t next = skip_padding(flow, step.at);

		if (has_flag(flow, next, IS_CALLED | IS_POINTED_AT | HAS_FRAME) &&
		    !(has_flag(flow, next, HAS_FRAME) && agree(&flow->shapes[next], &step.shape)))
			return true;
	}
	if (!has_flag(flow, step.at, IN_GAP))
		return true;
	if (flow->flags[step.at] & HAS_FRAME) {
		flow->confirmed |= step.shape.depth && !(flow->flags[step.at] & IS_ASSUMED);
		return agree(&flow->shapes[step.at], &step.shape);
	}
	if (!decode(flow, step.at, &instruction))
		return false;
	flow->flags[step.at] |= HAS_FRAME | IS_ASSUMED;
	flow->shapes[step.at] = step.shape;
	buf__add_u32(&flow->reached, step.at);
	if (!apply(&instruction, &step.shape))
		return flow->is_known && instruction.change != SP_GROWS;
	/* A function begins where a frame pointer is set up, so no case or jump can lead there. */
	if (step.shape.fp_is_set && !flow->shapes[step.at].fp_is_set &&
	    (flow->is_case || (flow->arch->record_gives_sp && step.shape.fp_slot != 8)))
		return false;
	flow->confirmed |= step.shape.outermost ? instruction.flow == FLOW_CALL :
						  flow->shapes[step.at].depth &&
							  !step.shape.depth && !flow->has_odd_call;
	return go_on(flow, step.at, &instruction, &step.shape);
}

/* Assumes that the code here has this shape, and keeps what follows from that if it holds. */
static bool assume(struct code_flow *flow, uint32_t at, struct frame_shape shape, bool is_known)
{
	struct frame_shape at_switch = flow->at_switch;
	struct flow_step step = { at, shape };
	bool holds, after_call = false;

	flow->steps.size = flow->after_calls.size = flow->reached.size = 0;
	flow->confirmed = flow->is_known = is_known;
	flow->is_case = shape.depth;
	flow->has_odd_call = false;
	while ((holds = follow(flow, step, after_call))) {
		after_call = !take_step(&flow->steps, &step);
		if (after_call && !take_step(&flow->after_calls, &step))
			break;
	}
	if (flow->steps.failed || flow->after_calls.failed || flow->reached.failed)
		flow->builder->failure = ENOMEM;
	holds &= flow->confirmed;
	for (size_t i = 0; i < flow->reached.size / sizeof(uint32_t); i++)
		flow->flags[((const uint32_t *)flow->reached.data)[i]] &=
			~(IS_ASSUMED | (holds ? 0 : HAS_FRAME));
	if (!holds)
		flow->at_switch = at_switch;
	return holds;
}

/* Code that nothing is seen to reach is a case of the last switch, or else a function. */
static void explain(struct code_flow *flow, uint32_t at, const struct instruction *first)
{
	static const struct frame_shape empty = { 0 };
	uint8_t flags = flow->flags[at];

	if (flags & IS_CALLED)
		flow->at_switch = empty;
	if (!flow->at_switch.depth || !assume(flow, at, flow->at_switch, false))
		assume(flow, at, empty,
		       flags & IS_CALLED || (flags & IS_POINTED_AT &&
					     (!flow->at_switch.depth || first->amount > 0)));
}

static void find_frames(struct code_flow *flow)
{
	struct instruction instruction;
	bool may_begin = true;

	for (uint32_t at = 0; at < flow->size;) {
		if (!decode(flow, at, &instruction)) {
			at += flow->arch->instruction_alignment;
			may_begin = true;
			continue;
		}
		if (!(flow->flags[at] & HAS_FRAME) &&
		    (flow->flags[at] & IS_CALLED ||
		     (may_begin && instruction.flow != FLOW_PADDING)))
			explain(flow, at, &instruction);
		if (instruction.flow != FLOW_PADDING)
			may_begin = instruction.flow >= FLOW_JUMP ||
				    (instruction.flow == FLOW_CALL && flow->flags[at] & HAS_FRAME);
		at += instruction.size;
	}
}

static struct unwind_rule rule_of(const struct unwind_arch *arch, const struct frame_shape *shape)
{
	struct unwind_rule rule = arch->frameless_rule(0);
	int32_t entry = rule.cfa_offset;

	if (shape->outermost)
		return (struct unwind_rule){ .kind = RULE_ENTRY };
	rule.cfa_offset += shape->fp_is_set ? shape->fp_slot : shape->depth;
	if (shape->fp_is_set)
		rule.cfa_base = arch->slot_registers[SLOT_FP];
	if (shape->fp_slot)
		unwind_rule__restore(&rule, SLOT_FP, rule_value__saved_at(-entry - shape->fp_slot));
	if (shape->link_slot)
		unwind_rule__restore(&rule, SLOT_RETURN_ADDRESS,
				     rule_value__saved_at(-shape->link_slot));
	for (unsigned int slot = SLOT_FP + 1; shape->depth && slot < NR_RULE_SLOTS; slot++)
		unwind_rule__restore(&rule, slot, (struct rule_value){ .base = BASE_UNKNOWN });
	rule.is_inferred = true;
	rule.frame_record = shape->fp_is_set && arch->has_frame_record(&rule);
	return rule;
}

static void add_rows(struct code_flow *flow, uint32_t origin, const struct code_gap *gap)
{
	struct instruction instruction = { 0 };
	uint32_t covered_to = gap->start - origin;

	if (!table_builder__begin_span(flow->builder, gap->start, gap->end))
		return;
	for (uint32_t at = gap->start - origin; at < gap->end - origin; at++) {
		struct unwind_rule rule = { .kind = RULE_NONE };

		if (flow->flags[at] & HAS_FRAME && decode(flow, at, &instruction)) {
			rule = rule_of(flow->arch, &flow->shapes[at]);
			covered_to = at + instruction.size;
		} else if (at != covered_to) {
			continue;
		}
		table_builder__add_row(flow->builder, origin + at, &rule);
	}
}

void code_flow__add_rules(struct table_maker *maker, const uint8_t *code,
			  const struct code_gap *gaps, size_t nr_gaps)
{
	uint32_t origin = gaps->start, size = gaps[nr_gaps - 1].end - origin;
	autofree struct frame_shape *shapes = calloc(size, sizeof(*shapes));
	autofree uint8_t *flags = calloc(size, 1);
	struct code_flow flow = {
		maker->arch, code, size, flags, shapes, .builder = &maker->builder
	};

	if (!shapes || !flags) {
		maker->builder.failure = ENOMEM;
		return;
	}
	for (size_t i = 0; i < nr_gaps; i++)
		memset(flags + (gaps[i].start - origin), IN_GAP, gaps[i].end - gaps[i].start);
	mark_targets(&flow);
	find_frames(&flow);
	for (size_t i = 0; i < nr_gaps; i++)
		add_rows(&flow, origin, &gaps[i]);
	buf__release(&flow.steps);
	buf__release(&flow.after_calls);
	buf__release(&flow.reached);
}
