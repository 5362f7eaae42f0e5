// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/interleave.h"

#include <sys/param.h>

#include "code/runtimes/address.h"

/* Around a call, generated code may push every register that it uses. */
#define MOST_PUSHED 160

/* Its return address is the first word that lies where the ABI has one, and leads back. */
enum unwind_step interpreter_code__step(const struct interpreter_code *code,
					const struct stack_copy *stack,
					const struct unwind_frame *frame,
					struct unwind_frame *caller)
{
	uint64_t first = (frame->sp + code->jit_frame_size) | 8, pc;

	if (!code->jit_frame_size || !frame->sp)
		return STEP_NOT_MINE;
	/* It may keep a frame pointer after all. */
	for (uint64_t at = first;
	     at - first < MOST_PUSHED && frame->fp - frame->sp >= at - frame->sp; at += 16) {
		if (!stack_copy__read(stack, at, &pc))
			return STEP_PAST_COPY;
		if (code_range__has(&code->own, pc)) {
			*caller = (struct unwind_frame){ pc, at + 8, .fp = frame->fp };
			return STEP_TAKEN;
		}
	}
	return STEP_NOT_MINE;
}

static bool is_jumped_to(const struct unwind_frame *frame, const struct interpreter_code *code)
{
	return code->jit == JIT_JUMPED_TO && frame->is_generated;
}

/* Generated code that another library has called is that library's. */
static bool is_own(const struct unwound_stack *native, size_t at,
		   const struct interpreter_code *code)
{
	if (is_jumped_to(&native->frames[at], code))
		return true;
	while (code->jit && native->frames[at].is_generated)
		if (++at == native->depth)
			return code->jit_frame_size;
	return code_range__has(&code->own, unwind_frame__address(&native->frames[at]));
}

/* The first native frame from this one on whose code is in a range; or the depth. */
static size_t find_in(const struct unwound_stack *native, size_t from,
		      const struct code_range *range)
{
	while (from < native->depth &&
	       !code_range__has(range, unwind_frame__address(&native->frames[from])))
		from++;
	return from;
}

bool interpreter_code__runs_in(const struct interpreter_code *code,
			       const struct unwound_stack *native)
{
	return find_in(native, 0, code->loop.end ? &code->loop : &code->own) < native->depth;
}

static size_t next_loop(const struct unwound_stack *native, size_t from,
			const struct interpreter_code *code)
{
	while (from < native->depth && !is_jumped_to(&native->frames[from], code) &&
	       !code_range__has(&code->loop, unwind_frame__address(&native->frames[from])))
		from++;
	return from;
}

static size_t find_holder(const struct unwound_stack *native, size_t from, uint64_t address)
{
	for (; from + 1 < native->depth; from++)
		if (native->frames[from].sp && address >= native->frames[from].sp &&
		    address < native->frames[from + 1].sp)
			return from;
	return native->depth;
}

bool sampled_stack__fits(const struct sampled_stack *sampled, const struct unwound_stack *native,
			 const struct unwind_sample *saved)
{
	size_t at = find_holder(native, 0, sampled->witness);

	if (!sampled->witness)
		return sampled->same_id;
	if (sampled->frames[0].anchor == ANCHOR_NEXT_LOOP)
		return (native->cut != STACK_WHOLE ||
			find_in(native, 0, &sampled->code.loop) < native->depth) &&
		       saved->stack_size &&
		       memmem(saved->stack, saved->stack_size, &sampled->witness, sizeof(uint64_t));
	/* A fork leaves states behind, whose ids and stacks go to the child's new threads. */
	if (at < native->depth)
		return code_range__has(&sampled->code.own,
				       unwind_frame__address(&native->frames[at]));
	return sampled->same_id;
}

/*
 * The native frames of the loop, less those that are asked for. The innermost is one too many if it
 * has yet to enter its frame or has left it, and is lacking if its frame is set up before it.
 */
static ssize_t spare_loops(const struct unwound_stack *native, const struct sampled_stack *sampled)
{
	ssize_t spare = 0;

	for (size_t i = 0; i < sampled->depth; i++)
		spare -= sampled->frames[i].anchor == ANCHOR_NEXT_LOOP;
	if (!spare || sampled->cut)
		return 0;
	for (size_t i = 0; (i = next_loop(native, i, &sampled->code)) < native->depth; i++)
		spare++;
	return native->cut == STACK_WHOLE ? spare : MAX(spare, 0);
}

static size_t find_loop(const struct unwound_stack *native, size_t from,
			const struct sampled_stack *sampled)
{
	ssize_t spare = from ? 0 : spare_loops(native, sampled);
	size_t at = next_loop(native, from, &sampled->code);

	if (spare < 0)
		return native->depth;
	return spare ? next_loop(native, at + 1, &sampled->code) : at;
}

/* The native frame that an anchor stands for. The depth if it lies past the end of a cut stack. */
static size_t locate(const struct unwound_stack *native, size_t from,
		     const struct sampled_stack *sampled, uint64_t anchor)
{
	size_t at = anchor == ANCHOR_NEXT_LOOP ? find_loop(native, from, sampled) :
						 find_holder(native, from, anchor);

	if (at < native->depth || anchor == ANCHOR_OTHER_STACK ||
	    (anchor != ANCHOR_NEXT_OWN && native->cut != STACK_WHOLE && native->depth &&
	     native->frames[0].sp))
		return at;
	/* As with the kernel's chain, or a coroutine's stack: the nearest of the interpreter's. */
	at = find_in(native, from, &sampled->code.own);
	return at < native->depth ? at : MIN(from ?: 1, native->depth);
}

static enum stack_cut cut_of(const struct unwound_stack *native,
			     const struct sampled_stack *sampled)
{
	if (sampled->cut)
		return sampled->cut == SAMPLED_TOO_DEEP ? CUT_TOO_DEEP : CUT_UNREAD_FRAME;
	if (sampled->depth && sampled->frames[sampled->depth - 1].anchor == ANCHOR_OTHER_STACK)
		return CUT_OUTER_NATIVE;
	if (native->depth && is_jumped_to(&native->frames[native->depth - 1], &sampled->code))
		return CUT_OUTER_NATIVE;
	return native->cut;
}

/* Generated code does not keep the innermost function's position up to date. */
static uint64_t innermost(const struct unwound_stack *native, const struct interpreter_code *code,
			  uint64_t address)
{
	size_t at = code->jit == JIT_JUMPED_TO ? next_loop(native, 0, code) : 0;

	if (at == native->depth || !native->frames[at].is_generated || !is_own(native, at, code))
		return address;
	return runtime_address__make(address - address % RUNTIME_FUNCTION_SIZE, 0,
				     RUNTIME_COMPILED);
}

void interleave(const struct unwound_stack *native, const struct sampled_stack *sampled,
		const uint64_t *addresses, struct unwound_stack *out)
{
	const struct interpreter_code *code = &sampled->code;
	size_t next = 0;

	out->depth = 0;
	out->cut = cut_of(native, sampled);
	for (size_t first = 0, last; first < sampled->depth; first = last + 1) {
		size_t at;

		for (last = first; last + 1 < sampled->depth; last++)
			if (sampled->frames[last].anchor != ANCHOR_AS_CALLER)
				break;
		at = locate(native, next, sampled, sampled->frames[last].anchor);
		for (; next < at; next++)
			if (!is_own(native, next, code))
				unwound_stack__add(out, native->frames[next]);
		if (next < native->depth && is_own(native, next, code))
			next++;
		for (size_t i = first; i <= last; i++) {
			uint64_t pc = i ? addresses[i] : innermost(native, code, addresses[0]);

			unwound_stack__add(out, (struct unwind_frame){ pc, .exact = !out->depth });
		}
	}
	/* No copy gets past the megabyte that a thread of Ruby 3.1 takes as it begins. */
	if ((out->cut == CUT_COPY_SHORT || out->cut == CUT_COPY_FULL) && next < native->depth &&
	    is_own(native, native->depth - 1, code))
		out->cut = CUT_OUTER_NATIVE;
	for (; next < native->depth && !sampled->cut; next++)
		unwound_stack__add(out, native->frames[next]);
}

/* The kernel's chain has no frame pointers, but it has followed them as the runtime's walk did. */
static bool is_anchor(const struct unwound_stack *native, size_t depth, uint64_t anchor)
{
	const struct unwind_frame *frame = &native->frames[depth];
	uint64_t fp = anchor__frame_pointer(anchor);
	bool is_leaf = anchor == anchor__of_record(fp, 0);

	if (!frame->fp)
		return is_leaf ? !depth : anchor == anchor__of_record(fp, frame->pc);
	return anchor == anchor__of_record(frame->fp, is_leaf ? 0 : frame->pc);
}

/* Gives the depth, or that of the stack. Callees without a record have the same frame pointer. */
static size_t find_frame(const struct unwound_stack *native, size_t depth, uint64_t anchor)
{
	while (depth < native->depth && !is_anchor(native, depth, anchor))
		depth++;
	while (depth + 1 < native->depth && native->frames[depth].fp &&
	       native->frames[depth].fp == native->frames[depth + 1].fp)
		depth++;
	return depth < native->depth && !native->frames[depth].has_rules ? depth : native->depth;
}

void overlay__match(const struct sampled_stack *sampled, const struct unwound_stack *native,
		    struct placed_frames *placed)
{
	size_t next = 0, at = native->depth;

	placed->nr = 0;
	for (size_t i = 0; i < sampled->depth; i++) {
		/* A function without a frame of its own has its caller's anchor. */
		if (!i || sampled->frames[i].anchor != sampled->frames[i - 1].anchor)
			at = find_frame(native, next, sampled->frames[i].anchor);
		if (at == native->depth)
			continue;
		placed->frames[placed->nr].sampled = i;
		placed->frames[placed->nr++].native = at;
		next = at + 1;
	}
	placed->is_cut = sampled->cut && at < native->depth;
}

static size_t skip_stubs(const struct unwound_stack *native, size_t depth, size_t end)
{
	while (depth < end && native->frames[depth].lacks_rules)
		depth++;
	return depth;
}

void overlay(const struct unwound_stack *native, const struct placed_frames *placed,
	     struct unwound_stack *out)
{
	size_t next = 0, address = 0;

	out->depth = 0;
	out->cut = placed->is_cut ? CUT_TOO_DEEP : native->cut;
	for (size_t i = 0; i < placed->nr; i++) {
		size_t at = placed->frames[i].native, end = at;

		while (end > next && native->frames[end - 1].lacks_rules)
			end--;
		for (next = i ? skip_stubs(native, next, end) : 0; next < end; next++)
			unwound_stack__add(out, native->frames[next]);
		for (; address < placed->frames[i].end; address++)
			unwound_stack__add(out,
					   (struct unwind_frame){ .pc = placed->addresses[address],
								  .exact = !out->depth });
		next = at + 1;
	}
	for (; next < native->depth && !placed->is_cut; next++)
		unwound_stack__add(out, native->frames[next]);
}
