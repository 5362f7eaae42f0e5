// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/flow.h"

#include "base/cleanup.h"
#include "code/unwind/arch.h"

void flow__begin(struct flow *flow, struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
		 size_t budget)
{
	*flow = (struct flow){ .jvm = jvm,
			       .range = blob->range,
			       .origin = pc,
			       .budget = budget,
			       .ended = true,
			       .pending = { { .pc = pc } },
			       .nr_pending = 1 };
}

static void add_path(struct flow *flow, int64_t distance)
{
	if (flow->nr_pending == MAX_PENDING_PATHS) {
		flow->incomplete = true;
		return;
	}
	flow->pending[flow->nr_pending] = flow->path;
	flow->pending[flow->nr_pending++].pc += distance;
}

static void add_successors(struct flow *flow)
{
	const struct instruction *instruction = &flow->instruction;
	enum instruction_flow kind = instruction->flow;

	if ((kind == FLOW_BRANCH || kind == FLOW_JUMP) && instruction->has_target)
		add_path(flow, instruction->target);
	if (kind != FLOW_JUMP && kind != FLOW_RETURN && kind != FLOW_TRAP)
		add_path(flow, instruction->size);
}

static bool visit(struct flow *flow)
{
	uint64_t pc = flow->path.pc, bit = pc - flow->origin + FLOW_REACH;
	size_t size = MIN(sizeof(flow->bytes), flow->range.end - pc);

	if (bit < 2 * FLOW_REACH && flow->seen[bit / 8] & 1 << bit % 8)
		return false;
	if (bit >= 2 * FLOW_REACH || !code_range__has(&flow->range, pc) ||
	    !memory__read(flow->jvm->memory, pc, flow->bytes, size) ||
	    !flow->jvm->arch->decode(flow->bytes, size, &flow->instruction)) {
		flow->incomplete = true;
		return false;
	}
	flow->seen[bit / 8] |= 1 << bit % 8;
	return true;
}

bool flow__next(struct flow *flow)
{
	if (!TAKE(flow->ended, false))
		add_successors(flow);
	while (flow->nr_pending && flow->budget) {
		flow->budget--;
		flow->path = flow->pending[--flow->nr_pending];
		if (visit(flow))
			return true;
	}
	flow->incomplete |= flow->nr_pending > 0;
	return false;
}
