// SPDX-License-Identifier: GPL-2.0-only
#include "unit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/interleave.h"
#include "code/runtimes/notes.h"
#include "code/runtimes/python/code.h"
#include "code/runtimes/python/layout.h"
#include "code/runtimes/runtimes.h"
#include "code/runtimes/stack_queue.h"

/* Frames are letters. The interpreter's own are L, its loop, and O; a runtime's are digits. */
#define PC(letter) ((uint64_t)(letter)*16 + 8)
#define SP(depth) (0x7000 + 0x100 * (uint64_t)(depth))
#define IN(depth) (SP(depth) + 0x20)

static enum interpreter_jit jit = JIT_CALLED;

static void check(const char *natives, enum stack_cut cut, const uint64_t *anchors, size_t depth,
		  const char *expected)
{
	static struct unwound_stack native, merged;
	struct sampled_stack sampled = {
		.depth = depth,
		.cut = cut == CUT_TOO_DEEP,
		.code = { { PC('L') - 8, PC('O') + 8 }, { PC('L') - 8, PC('L') + 8 }, .jit = jit }
	};
	uint64_t addresses[SAMPLED_MAX_FRAMES];
	char text[64] = "";

	native.cut = sampled.cut || cut == CUT_OUTER_NATIVE ? STACK_WHOLE : cut;
	native.depth = strlen(natives);
	for (size_t i = 0; i < native.depth; i++)
		native.frames[i] =
			(struct unwind_frame){ PC(natives[i]), cut == CUT_BEHIND ? 0 : SP(i), 0, !i,
					       .is_generated = natives[i] == 'j' };
	for (size_t i = 0; i < depth; i++) {
		sampled.frames[i].anchor = anchors[i];
		addresses[i] = PC('1' + i);
	}
	interleave(&native, &sampled, addresses, &merged);
	for (size_t i = 0; i < merged.depth; i++)
		text[i] = (char)(merged.frames[i].pc / 16 ?: '?');
	assert_string_equal(text, expected);
	assert_int_equal(merged.cut, cut);
	assert_true(merged.frames[0].exact);
}

#define CHECK(natives, cut, expected, ...)               \
	check(natives, cut, (uint64_t[]){ __VA_ARGS__ }, \
	      ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })), expected)

static void frames_take_the_place_of_their_loops(void **state)
{
	const uint64_t same = ANCHOR_AS_CALLER, next = ANCHOR_NEXT_LOOP;

	(void)state;
	CHECK("OOLOm", STACK_WHOLE, "12Om", same, IN(2));
	CHECK("cOLOxOLOm", STACK_WHOLE, "c12x3Om", same, IN(2), IN(6));
	CHECK("OxOLOm", STACK_WHOLE, "x1Om", IN(3));
	/* The inner loop has not entered its frame yet. */
	CHECK("LOxOLOm", STACK_WHOLE, "x1Om", IN(4));
	CHECK("LOxOLOm", STACK_WHOLE, "x1Om", next);
	CHECK("LOxOLOm", STACK_WHOLE, "1x2Om", next, next);
	CHECK("LOxOLOm", STACK_WHOLE, "x12Om", same, next);
	/* The inner frame's loop has not been entered yet. */
	CHECK("OOxOLOm", STACK_WHOLE, "1x23Om", next, same, next);
	/* A fiber, and what resumed it. */
	CHECK("cLOxO", CUT_OUTER_NATIVE, "c1x23", next, same, ANCHOR_OTHER_STACK);
	/* Generated code is the interpreter's, unless another library has called it. */
	CHECK("cjOLOm", STACK_WHOLE, "c1Om", IN(3));
	CHECK("cjxjLOm", STACK_WHOLE, "cjx1Om", IN(4));
	/* An extension has called a built-in function. */
	CHECK("cOOxOLOm", STACK_WHOLE, "c1x23Om", ANCHOR_NEXT_OWN, same, IN(5));
	CHECK("cOOxO", CUT_COPY_FULL, "c1x23", ANCHOR_NEXT_OWN, same, IN(9));
	/* An anchor on the heap. */
	CHECK("cOLOm", STACK_WHOLE, "c1LOm", 0x100);
}

/* Such a function has no line, which shows as a question mark. */
static void generated_code_runs_the_innermost_function(void **state)
{
	const uint64_t same = ANCHOR_AS_CALLER, next = ANCHOR_NEXT_LOOP;

	(void)state;
	CHECK("jLOm", STACK_WHOLE, "?2Om", same, IN(1));
	CHECK("jxLOm", STACK_WHOLE, "jx1Om", IN(2));
	jit = JIT_JUMPED_TO;
	CHECK("cOjOm", STACK_WHOLE, "c?2Om", same, next);
	CHECK("LOxOjOm", STACK_WHOLE, "1x2Om", next, next);
	jit = JIT_CALLED;
}

static void generated_code_is_stepped_through_by_its_return_address(void **state)
{
	const struct interpreter_code code = { { PC('L'), PC('O') }, .jit_frame_size = 24 };
	/* Two words are pushed for a call. Saved registers may point at the interpreter too. */
	const uint64_t words[] = { PC('L'), PC('L'), PC('L'), PC('x'), PC('L'), PC('M') };
	struct stack_copy stack = { SP(0), (const uint8_t *)words, sizeof(words) };
	struct unwind_frame frame = { PC('j'), SP(0), .fp = 1 }, caller;

	(void)state;
	assert_int_equal(interpreter_code__step(&code, &stack, &frame, &caller), STEP_TAKEN);
	assert_true(caller.pc == PC('M') && caller.sp == SP(0) + sizeof(words) && caller.fp == 1);
	stack.size -= 8;
	assert_int_equal(interpreter_code__step(&code, &stack, &frame, &caller), STEP_PAST_COPY);
	frame.fp = SP(0) + 32;
	assert_int_equal(interpreter_code__step(&code, &stack, &frame, &caller), STEP_NOT_MINE);
}

static void a_cut_stack_keeps_the_runtimes_frames(void **state)
{
	(void)state;
	CHECK("cLOxO", CUT_COPY_FULL, "c1x23", IN(1), IN(9), IN(12));
	CHECK("cO", CUT_BEHIND, "c12", IN(1), IN(9));
	CHECK("", CUT_NO_MAP, "1", IN(1));
	/* What lies beyond the last of the runtime's frames is not its caller. */
	CHECK("LOxLm", CUT_TOO_DEEP, "1", IN(0));
}

static void queue(struct stack_queue *stacks, uint32_t tid, uint64_t ip, uint64_t began,
		  uint16_t mark)
{
	struct sampled_stack stack = {
		.tid = tid, .ip = ip, .began = began, .ended = began + 10 * USEC, .cut = mark
	};

	stack_queue__add(stacks, &stack, sizeof(stack));
}

static int take(struct stack_queue *stacks, uint32_t tid, uint64_t ip, uint64_t time)
{
	const struct sampled_stack *stack = stack_queue__find(stacks, tid, ip, time);
	int mark = stack ? stack->cut : 0;

	if (stack)
		stack_queue__remove(stacks, stack);
	return mark;
}

static void a_sample_gets_its_own_stack_or_none(void **state)
{
	static struct stack_queue stacks;

	(void)state;
	for (int i = 1; i <= 5; i++) {
		queue(&stacks, 7, 0x10, SEC + i * 30 * USEC, i);
		queue(&stacks, 7 + STACK_QUEUE_BUCKETS, 0x10, SEC + i * 30 * USEC, 10 + i);
	}
	assert_int_equal(take(&stacks, 7, 0x10, SEC + 28 * USEC), 1);
	/* The second sample was lost, and the third has its time taken after the program. */
	assert_int_equal(take(&stacks, 7, 0x10, SEC + 102 * USEC), 3);
	assert_int_equal(take(&stacks, 7, 0x20, SEC + 120 * USEC), 0);
	assert_int_equal(take(&stacks, 8, 0x10, SEC + 120 * USEC), 0);
	assert_int_equal(take(&stacks, 7 + STACK_QUEUE_BUCKETS, 0x10, SEC + 149 * USEC), 15);
	assert_int_equal(take(&stacks, 7, 0x10, SEC + 10 * MSEC), 0);

	for (int i = 0; i < 10000; i++)
		queue(&stacks, i, 0, 2 * SEC, 1);
	assert_true(stacks.bytes <= 8 << 20 && stacks.dropped > 8000);
	stack_queue__expire(&stacks, 60 * SEC);
	assert_int_equal(stacks.bytes, 0);
	stack_queue__release(&stacks);
}

static void functions_keep_their_addresses_within_a_bound(void **state)
{
	static struct functions functions;
	uint64_t first = functions__address(&functions, 0, "run", "a.py"), last = first;
	struct build_id first_id = functions.chunks[0].mapping.identity.build_id;
	size_t count = 1;
	char name[32];

	(void)state;
	for (; !functions__is_full(&functions); count++) {
		snprintf(name, sizeof(name), "%zu.py", count);
		last += RUNTIME_FUNCTION_SIZE;
		assert_int_equal(functions__address(&functions, 0, "run", name), last);
	}
	assert_in_range(count, 40000, MAX_CHUNKS * CHUNK_FUNCTIONS);
	assert_int_equal(functions__address(&functions, 0, "run", "a.py"), first);
	assert_true(runtime_address__is(last));

	/* The addresses are used again, but never under a build-id that gave them other names. */
	functions__clear(&functions);
	assert_int_equal(functions__address(&functions, 0, "other", "b.py"), first);
	assert_memory_not_equal(&functions.chunks[0].mapping.identity.build_id, &first_id,
				sizeof(first_id));
	functions__clear(&functions);
}

static void the_inspector_forgets_the_least_used_python_functions(void **state)
{
	static struct python_note note = { .name = { WALK_TEXT_MAX, .width = 1 } };
	const uint64_t nr = 40000;
	size_t kept = 0;

	(void)state;
	for (note.head.key = 1; note.head.key <= nr; note.head.key++) {
		python_code__learn(&note.head, offsetof(struct python_note, lines));
		assert_true(notes__has(1));
	}
	assert_false(notes__has(2));
	for (uint64_t key = 1; key <= nr; key++)
		kept += notes__has(key);
	assert_in_range(kept * WALK_TEXT_MAX, 2 << 20, 4 << 20);
}

static void an_address_holds_its_line_and_kind(void **state)
{
	(void)state;
	for (int kind = 0; kind < NR_RUNTIME_CODES; kind++) {
		for (int back = 0; back <= 1; back++) {
			uint64_t address =
				runtime_address__make(RUNTIME_ADDRESS_START, 65535, kind);

			assert_int_equal(runtime_address__line(address - back), 65535);
			assert_int_equal(runtime_address__kind(address - back), kind);
		}
	}
	assert_int_equal(runtime_address__make(RUNTIME_ADDRESS_START, 65536 + 7, 0),
			 RUNTIME_ADDRESS_START + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_take_the_place_of_their_loops),
		cmocka_unit_test(generated_code_runs_the_innermost_function),
		cmocka_unit_test(generated_code_is_stepped_through_by_its_return_address),
		cmocka_unit_test(a_cut_stack_keeps_the_runtimes_frames),
		cmocka_unit_test(a_sample_gets_its_own_stack_or_none),
		cmocka_unit_test(functions_keep_their_addresses_within_a_bound),
		cmocka_unit_test(the_inspector_forgets_the_least_used_python_functions),
		cmocka_unit_test(an_address_holds_its_line_and_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
