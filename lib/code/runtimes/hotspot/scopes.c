// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/scopes.h"

#include "code/runtimes/hotspot/flow.h"

#define PC_DESC_SCOPE 4
#define MAX_INSTRUCTIONS 512
#define MAX_NEXT_POINTS 16
#define NO_BYTECODE UINT32_MAX

/* A pc that the nmethod describes. */
struct point {
	uint64_t pc;
	uint32_t scope; /* 0 for none */
	bool is_call;
};

struct scope_chain {
	size_t depth;
	struct scope {
		uint32_t method; /* from 1, in the nmethod's metadata */
		uint32_t bytecode;
	} scopes[MAX_INLINED]; /* the outermost first */
};

static struct point read_point(struct jvm *jvm, const struct code_blob *blob, uint32_t index)
{
	uint64_t entry = blob->pcs + (uint64_t)index * PC_DESC_SIZE;

	if (index >= blob->nr_pcs)
		return (struct point){ 0 };
	return (struct point){ blob->code + (int32_t)jvm__u32(jvm, entry),
			       jvm__u32(jvm, entry + PC_DESC_SCOPE), false };
}

/* The index of the first point that is not before pc. */
static uint32_t search(struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	uint32_t low = 0, high = blob->nr_pcs;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (read_point(jvm, blob, middle).pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint32_t scope_at(struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	struct point point = read_point(jvm, blob, search(jvm, blob, pc));

	return point.pc == pc ? point.scope : 0;
}

/* Each scope begins with its caller's offset, its method, and its bytecode's index plus one. */
static void read_chain(struct jvm *jvm, const struct code_blob *blob, uint32_t scope,
		       struct scope_chain *chain)
{
	struct scope *next = chain->scopes + MAX_INLINED;

	while (scope && next > chain->scopes) {
		uint64_t address = blob->scopes + scope;

		scope = jvm__packed(jvm, &address);
		(--next)->method = jvm__packed(jvm, &address);
		next->bytecode = jvm__packed(jvm, &address) - 1;
	}
	chain->depth = scope || jvm->failed ? 0 : chain->scopes + MAX_INLINED - next;
	memmove(chain->scopes, next, chain->depth * sizeof(*next));
}

/* Cuts a chain down to the calls that another is in too. */
static void keep_common(struct scope_chain *chain, const struct scope_chain *other)
{
	size_t depth = 0;

	while (depth < MIN(chain->depth, other->depth) &&
	       chain->scopes[depth].method == other->scopes[depth].method) {
		depth++;
		if (chain->scopes[depth - 1].bytecode != other->scopes[depth - 1].bytecode)
			break;
	}
	chain->depth = depth;
	if (depth)
		chain->scopes[depth - 1].bytecode = NO_BYTECODE;
}

/* A poll is described at its own address, and a call at the one that it returns to. */
static struct point current_point(struct flow *flow, const struct code_blob *blob)
{
	bool is_call = flow->instruction.flow == FLOW_CALL;
	uint64_t pc = flow->path.pc + (is_call ? flow->instruction.size : 0);

	if (pc == flow->origin && !is_call)
		return (struct point){ 0 };
	return (struct point){ pc, scope_at(flow->jvm, blob, pc), is_call };
}

static size_t find_next_points(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
			       struct point points[MAX_NEXT_POINTS])
{
	struct flow flow;
	size_t nr = 0;

	flow__begin(&flow, jvm, blob, pc, MAX_INSTRUCTIONS);
	while (nr < MAX_NEXT_POINTS && flow__next(&flow)) {
		points[nr] = current_point(&flow, blob);
		if (points[nr].scope) {
			flow__end_path(&flow);
			nr++;
		}
	}
	return nr;
}

/* Whether the code can get from a point to pc without passing another. */
static bool leads_to(struct jvm *jvm, const struct code_blob *blob, uint64_t from, uint64_t pc)
{
	struct flow flow;

	flow__begin(&flow, jvm, blob, from, MAX_INSTRUCTIONS);
	while (flow__next(&flow)) {
		if (flow.path.pc == pc)
			return true;
		if (current_point(&flow, blob).scope)
			flow__end_path(&flow);
	}
	return false;
}

/*
 * A poll that both follows and precedes pc closes the loop that pc is in. A call would prove less:
 * a loop that has one needs no poll, so it may be the loop of a method further out.
 */
static void infer_chain(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
			struct scope_chain *best)
{
	struct point next[MAX_NEXT_POINTS];
	struct point last = read_point(jvm, blob, search(jvm, blob, pc) - 1);
	size_t nr = find_next_points(jvm, blob, pc, next);
	struct scope_chain before = { 0 }, after;

	if (last.scope && leads_to(jvm, blob, last.pc, pc))
		read_chain(jvm, blob, last.scope, &before);
	for (size_t i = 0; i < nr; i++) {
		read_chain(jvm, blob, next[i].scope, &after);
		if (after.depth <= best->depth)
			continue;
		if (!next[i].is_call && leads_to(jvm, blob, next[i].pc, pc))
			keep_common(&after, &after);
		else if (next[i].pc > pc)
			keep_common(&after, &before);
		else
			continue;
		if (after.depth > best->depth)
			*best = after;
	}
}

size_t scopes__find(struct jvm *jvm, const struct code_blob *blob, uint64_t pc, bool exact,
		    struct java_place places[MAX_INLINED])
{
	struct scope_chain chain = { 0 };
	uint32_t scope;

	jvm->failed = false;
	/* Where every pc is described, each point stands for the instructions that end at it. */
	if (exact && blob->describes_every_pc)
		scope = read_point(jvm, blob, search(jvm, blob, pc + 1)).scope;
	else
		scope = scope_at(jvm, blob, pc);
	if (scope)
		read_chain(jvm, blob, scope, &chain);
	else if (!blob->describes_every_pc)
		infer_chain(jvm, blob, pc, &chain);

	for (size_t i = 0; i < chain.depth; i++) {
		const struct scope *each = &chain.scopes[chain.depth - 1 - i];
		uint64_t slot = blob->metadata + (each->method - 1) * sizeof(slot);

		places[i].method = java_method__of_code(jvm, jvm__word(jvm, slot));
		if (!places[i].method) {
			chain.depth = 0;
			break;
		}
		places[i].line = java_method__line(places[i].method, each->bytecode);
	}
	if (chain.depth)
		return chain.depth;
	places[0] = (struct java_place){ blob->method, 0 };
	return 1;
}
