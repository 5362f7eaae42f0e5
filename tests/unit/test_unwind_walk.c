// SPDX-License-Identifier: GPL-2.0-only
/* Unwinds this program's own stack, judged by libgcc, and stacks that are laid out here. */
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "code/unwind/maker.h"
#include "code/unwind/table.h"
#include "code/unwind/unwind.h"
#include "record/recorder/stages/stack_sample.h"
#include "workshop.h"

static struct unwound_stack stack;

static struct unwind_table *table_of(const char *path)
{
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct unwind_table *table = NULL;
	struct buf block = { 0 };
	struct error err;

	if (unwind_table__make(fd, &block, &err))
		fail_msg("%s: %s", path, err.cause);
	assert_int_equal(unwind_table__adopt(block.data, block.size, &table), 0);
	return table;
}

#ifdef __x86_64__
static struct {
	struct unwind_mapping maps[64];
	size_t nr_maps;
	uint64_t registers[8];
	uint8_t copy[65536];
	size_t copy_size;
	void *by_libgcc[64];
	size_t nr_by_libgcc;
} own;

static void load_own_maps(void)
{
	autofclose FILE *maps = fopen("/proc/self/maps", "re");
	char line[1024], rights[5], path[512];

	while (fgets(line, sizeof(line), maps) && own.nr_maps < ARRAY_SIZE(own.maps)) {
		struct unwind_mapping *map = &own.maps[own.nr_maps];

		if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %511[^\n]", &map->start, &map->end,
			   rights, &map->offset, path) == 5 &&
		    rights[2] == 'x' && path[0] == '/')
			own.maps[own.nr_maps++].table = table_of(path);
	}
}

static enum unwind_code find_own_code(void *context, uint64_t address, struct unwind_mapping *map)
{
	(void)context;
	for (size_t i = 0; i < own.nr_maps; i++) {
		*map = own.maps[i];
		if (map->start <= address && address < map->end)
			return CODE_TABLE;
	}
	return CODE_UNMAPPED;
}

__attribute__((noinline, no_sanitize_address)) static void sample_own_stack(void)
{
	static const int perf_order[] = { REG_RBX, REG_RBP, REG_RSP, REG_RIP,
					  REG_R12, REG_R13, REG_R14, REG_R15 };
	const volatile uint8_t *sp;
	pthread_attr_t attributes;
	ucontext_t context;
	size_t size;
	void *low;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	pthread_attr_destroy(&attributes);
	getcontext(&context);
	for (size_t i = 0; i < ARRAY_SIZE(perf_order); i++)
		own.registers[i] = context.uc_mcontext.gregs[perf_order[i]];
	sp = (const uint8_t *)context.uc_mcontext.gregs[REG_RSP];
	own.copy_size = MIN((size_t)((uint8_t *)low + size - sp), sizeof(own.copy));
	for (size_t i = 0; i < own.copy_size; i++)
		own.copy[i] = sp[i];
	own.nr_by_libgcc = backtrace(own.by_libgcc, ARRAY_SIZE(own.by_libgcc));
}

/* A frame that is realigned and of variable size is described by expressions. */
__attribute__((noinline)) static void awkward_frame(int size)
{
	volatile char aligned[64] __attribute__((aligned(64))), variable[size];

	aligned[0] = variable[0] = 0;
	sample_own_stack();
	aligned[1] = variable[0] + aligned[0];
}

static int raise_signal(const void *a, const void *b)
{
	(void)a;
	(void)b;
	return raise(SIGUSR1);
}

static void unwind_own(size_t copy_size)
{
	struct unwind_sample sample = { unwind_arch__native(), 0xf001c2, own.registers, own.copy,
					.stack_size = copy_size };

	unwind(&sample, &(struct unwind_process){ .find = find_own_code }, &stack);
}

static void test_own_stack_through_libc_and_a_signal(void **state)
{
	static struct unwound_stack whole;
	size_t exact = 0, extra;
	int pair[2] = { 0 };

	(void)state;
	load_own_maps();
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = awkward_frame }, NULL);
	qsort(pair, 2, sizeof(*pair), raise_signal);
	unwind_own(own.copy_size);
	whole = stack;

	assert_int_equal(whole.cut, STACK_WHOLE);
	assert_in_range(whole.depth, 10, ARRAY_SIZE(own.by_libgcc) - 2);
	/* They start at different places in one function, and a sanitizer adds a frame there. */
	extra = own.nr_by_libgcc - whole.depth;
	assert_in_range(extra, 0, 1);
	for (size_t i = 1; i < whole.depth; i++) {
		assert_int_equal(whole.frames[i].pc, (uintptr_t)own.by_libgcc[i + extra]);
		assert_true(whole.frames[i].sp > whole.frames[i - 1].sp);
		exact += whole.frames[i].exact;
	}
	assert_int_equal(exact, 2); /* the trampoline, and what the signal interrupted */

	/* Wherever the copy ends, no frame is wrong, and no cut stack is called whole. */
	for (size_t size = 0; size < own.copy_size; size += 4) {
		unwind_own(size);
		assert_in_range(stack.depth, 1, whole.depth);
		assert_int_equal(stack.cut,
				 stack.depth < whole.depth ? CUT_COPY_SHORT : STACK_WHOLE);
		for (size_t i = 0; i < stack.depth; i++)
			assert_int_equal(stack.frames[i].pc, whole.frames[i].pc);
	}
	while (own.nr_maps)
		unwind_table__free((struct unwind_table *)own.maps[--own.nr_maps].table);
}
#endif

/* A made-up process has one binary, whose functions lie 0x100 apart, and some generated code. */
#define CODE UINT64_C(0x5555aa010000)
#define JIT UINT64_C(0x7000bb000000)
#define STACK UINT64_C(0x7ffcc0000000)
#define WORD(index) (STACK + 8 * (index))
#define SIGNED(address) (UINT64_C(0x5a) << 48 | (address))

static struct {
	struct unwind_table *table;
	enum unwind_code code;
	struct unwind_process process;
	struct unwind_sample sample;
	uint64_t registers[4], words[128];
} made;

static enum unwind_code find_made_code(void *context, uint64_t address, struct unwind_mapping *map)
{
	(void)context;
	*map = (struct unwind_mapping){ address & -0x1000, (address | 0xfff) + 1, 0x10000,
					made.table };
	return map->start == CODE ? made.code : map->start == JIT ? CODE_GENERATED : CODE_UNMAPPED;
}

static void assemble(const char *arch, const char *section, const char *source)
{
	workshop__need("clang");
	workshop__need("ld.lld");
	workshop__write("body.s", source);
	workshop__run("echo .cfi_sections %s | cat - body.s >app.s && "
		      "clang --target=%s-linux-gnu -c app.s && "
		      "ld.lld -z separate-code -z max-page-size=65536 -pie -o app app.o",
		      section, arch);
	unwind_table__free(made.table);
	memset(&made, 0, sizeof(made));
	made.table = table_of("app");
	made.code = CODE_TABLE;
	made.process.find = find_made_code;
	made.sample = (struct unwind_sample){ unwind_arch__named(arch),
					      *arch == 'x' ? 7 << 6 : UINT64_C(0xf) << 29,
					      made.registers, (const uint8_t *)made.words,
					      .stack_size = sizeof(made.words) };
}

static int tear_down(void **state)
{
	unwind_table__free(TAKE_PTR(made.table));
	return workshop__leave(state);
}

#define SET(array, ...)                   \
	(memset(array, 0, sizeof(array)), \
	 memcpy(array, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ })))

static void expect(enum stack_cut verdict, const uint64_t *frames, size_t depth)
{
	unwind(&made.sample, &made.process, &stack);
	assert_string_equal(stack_cut__text(stack.cut)->key, stack_cut__text(verdict)->key);
	assert_int_equal(stack.depth, depth);
	for (size_t i = 0; i < depth; i++)
		assert_int_equal(stack.frames[i].pc, frames[i]);
}

#define EXPECT(verdict, ...) \
	expect(verdict, (uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static const char arm64_source[] = ".text\n"
				   "leaf: .cfi_startproc\n nop\n ret\n .cfi_endproc\n"
				   ".org 0x100\n"
				   "signs: .cfi_startproc\n hint 25\n .cfi_negate_ra_state\n"
				   " sub sp, sp, 48\n .cfi_def_cfa_offset 48\n"
				   " str x30, [sp, 16]\n .cfi_offset x30, -32\n"
				   " bl leaf\n nop\n .cfi_endproc\n"
				   ".org 0x200\n"
				   "framed: .cfi_startproc\n stp x29, x30, [sp, -32]!\n"
				   " .cfi_def_cfa_offset 32\n"
				   " .cfi_offset x29, -32\n .cfi_offset x30, -24\n"
				   " mov x29, sp\n bl signs\n .cfi_endproc\n"
				   ".org 0x300\n"
				   " nop\n trampoline: mov x8, 139\n svc 0\n"
				   ".org 0x400\n"
				   ".globl _start\n_start: .cfi_startproc\n .cfi_undefined x30\n"
				   " bl framed\n .cfi_endproc\n";

static void check_arm64(const char *section)
{
	assemble("aarch64", section, arm64_source);
	SET(made.registers, WORD(6), CODE + 0x110, STACK, CODE); /* x29, x30, sp, pc */
	SET(made.words, [2] = SIGNED(CODE + 0x20c), [6] = WORD(12), JIT + 8, [12] = WORD(16),
	    SIGNED(CODE + 0x20c), [17] = CODE + 0x404);
	EXPECT(STACK_WHOLE, CODE, CODE + 0x110, CODE + 0x20c, JIT + 8, CODE + 0x20c, CODE + 0x404);
	/* A frame pointer does not give sp here, until a rule has placed the next record. */
	assert_int_equal(stack.frames[4].sp, 0);
	assert_int_equal(stack.frames[5].sp, WORD(20));

	made.sample.stack_size = 7 * 8 + 7;
	EXPECT(CUT_COPY_SHORT, CODE, CODE + 0x110, CODE + 0x20c);
}

static void test_arm64_eh_frame(void **state)
{
	(void)state;
	check_arm64(".eh_frame");
}

static void test_arm64_debug_frame(void **state)
{
	(void)state;
	check_arm64(".debug_frame");
}

static void test_arm64_signal_frame(void **state)
{
	const size_t saved = (128 + 176 + 8) / 8;

	(void)state;
	assemble("aarch64", ".eh_frame", arm64_source);
	SET(made.registers, 0, CODE + 0x304, STACK, CODE);
	made.words[saved + 30] = CODE + 0x404;
	made.words[saved + 31] = WORD(100);
	made.words[saved + 32] = CODE + 0x100;
	EXPECT(STACK_WHOLE, CODE, CODE + 0x304, CODE + 0x100, CODE + 0x404);
	assert_true(stack.frames[2].exact);

	made.words[saved + 31] = STACK + (1 << 30);
	made.words[saved + 32] = CODE + 0x208;
	EXPECT(CUT_OTHER_STACK, CODE, CODE + 0x304, CODE + 0x208);
}

/* The last instruction of each function is a call, so its return address is past its end. */
static const char x86_source[] =
	".text\n"
	"frameless: .cfi_startproc\n sub $24, %rsp\n"
	" .cfi_def_cfa_offset 32\n .org 0x1b\n call framed\n .cfi_endproc\n"
	".org 0x100\n"
	"framed: .cfi_startproc\n push %rbp\n .cfi_def_cfa_offset 16\n"
	" .cfi_offset %rbp, -16\n mov %rsp, %rbp\n"
	" .cfi_def_cfa_register %rbp\n .org 0x11b\n call framed\n"
	" .cfi_endproc\n"
	".org 0x200\n"
	"still: .cfi_startproc\n .cfi_def_cfa_offset 0\n"
	" .cfi_offset %rip, 0\n .org 0x220\n .cfi_endproc\n"
	".org 0x280\n"
	"by_rax: .cfi_startproc\n .cfi_def_cfa %rax, 8\n .org 0x29b\n call frameless\n "
	".cfi_endproc\n"
	".org 0x300\n"
	".globl _start\n_start: .cfi_startproc\n .cfi_undefined %rip\n"
	" .org 0x31b\n call framed\n .cfi_endproc\n";

enum {
	FRAMELESS = 0x20,
	FRAMED = 0x120,
	STILL = 0x220,
	START = 0x320
};

static void give_chain(const uint64_t *chain, size_t length, size_t words_copied)
{
	made.sample.chain = chain;
	made.sample.chain_length = length;
	made.sample.stack_size = 8 * words_copied;
	made.sample.stack_is_full = true;
}

static void test_the_kernels_chain_is_used_only_where_it_is_right(void **state)
{
	uint64_t chain[] = { CODE + 0x10, CODE + FRAMED, CODE + FRAMED, CODE + FRAMED,
			     CODE + START };

	(void)state;
	assemble("x86_64", ".eh_frame", x86_source);
	SET(made.registers, WORD(4), STACK, CODE + 0x10); /* rbp, rsp, rip */
	SET(made.words, [3] = CODE + FRAMED, WORD(20), CODE + FRAMED);
	give_chain(chain, ARRAY_SIZE(chain), 8);
	/* The chain misses the caller of the frameless leaf, and the copy all beyond the next. */
	EXPECT(STACK_WHOLE, CODE + 0x10, CODE + FRAMED, CODE + FRAMED, CODE + FRAMED, CODE + FRAMED,
	       CODE + START);

	/* The kernel cannot have seen the caller of a function that keeps no record. */
	chain[2] = CODE + FRAMELESS;
	EXPECT(CUT_COPY_FULL, CODE + 0x10, CODE + FRAMED, CODE + FRAMED, CODE + FRAMELESS);

	/* Here it has followed some other records than those that the rules lead to. */
	chain[1] = CODE + START;
	EXPECT(CUT_COPY_FULL, CODE + 0x10, CODE + FRAMED, CODE + FRAMED);

	/* A prologue has pushed the record, but rbp is still the caller's. */
	SET(made.registers, WORD(20), STACK, CODE + 0x101);
	give_chain((uint64_t[]){ CODE + 0x101, CODE + START }, 2, 0);
	EXPECT(CUT_COPY_FULL, CODE + 0x101);
}

/* The frame's address is 8 more than the word below the stack pointer. */
static void test_a_frame_address_in_the_red_zone_is_found_in_the_frame(void **state)
{
	(void)state;
	assemble("x86_64", ".eh_frame",
		 ".text\n.cfi_startproc\n .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
		 " .org 0x20\n .cfi_endproc\n .org 0x300\n .globl _start\n_start: .cfi_startproc\n"
		 " .cfi_undefined %rip\n .org 0x31b\n call _start\n .cfi_endproc\n");
	SET(made.registers, 0, STACK, CODE + 0x10);
	/* One that is left over, and one that leads to no code, come first. */
	SET(made.words, [3] = WORD(51), [33] = WORD(41), [41] = 7, [51] = CODE + 0x18,
	    [61] = CODE + START);
	EXPECT(CUT_BAD_RULES, CODE + 0x10);
	made.words[35] = WORD(61);
	EXPECT(STACK_WHOLE, CODE + 0x10, CODE + START);
}

static void test_no_caller_is_guessed(void **state)
{
	(void)state;
	assemble("x86_64", ".eh_frame", x86_source);
	SET(made.registers, WORD(4), STACK, CODE + 0x10);
	SET(made.words, [3] = 0x5ec2e7, WORD(20), CODE + START);
	EXPECT(CUT_BAD_RULES, CODE + 0x10);
	made.code = CODE_UNREADABLE;
	EXPECT(CUT_NO_TABLE, CODE + 0x10);
	made.code = CODE_PENDING;
	EXPECT(CUT_TABLE_LATE, CODE + 0x10);
	made.code = CODE_UNMAPPED;
	EXPECT(CUT_NO_MAP, CODE + 0x10);

	/* A rule that moves nowhere, and frame pointers that are none. */
	made.code = CODE_TABLE;
	SET(made.registers, 0, STACK, CODE + 0x210);
	SET(made.words, CODE + STILL);
	EXPECT(CUT_BAD_RULES, CODE + 0x210, CODE + STILL);
	SET(made.registers, 0, STACK, JIT);
	EXPECT(CUT_GENERATED, JIT);
	SET(made.registers, STACK - 16, STACK, JIT);
	EXPECT(CUT_GENERATED, JIT);
	SET(made.registers, WORD(2), STACK, JIT);
	SET(made.words, [2] = WORD(2), JIT + 8);
	EXPECT(CUT_GENERATED, JIT, JIT + 8);
}

static void test_a_rule_may_rely_on_a_register_that_its_callee_leaves_alone(void **state)
{
	(void)state;
	assemble("x86_64", ".eh_frame", x86_source);
	made.sample.register_mask |= 1;
	SET(made.registers, WORD(9), 0, STACK, CODE + 0x10); /* rax comes first */
	SET(made.words, [3] = CODE + 0x2a0, [9] = CODE + START);
	EXPECT(STACK_WHOLE, CODE + 0x10, CODE + 0x2a0, CODE + START);
}

static void test_a_stack_can_be_too_deep(void **state)
{
	static uint64_t words[4 * (UNWIND_MAX_FRAMES + 1)];

	(void)state;
	assemble("x86_64", ".eh_frame", x86_source);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = CODE + FRAMELESS;
	SET(made.registers, 0, STACK, CODE + 0x10);
	made.sample.stack = (const uint8_t *)words;
	made.sample.stack_size = sizeof(words);
	unwind(&made.sample, &made.process, &stack);
	assert_int_equal(stack.cut, CUT_TOO_DEEP);
	assert_int_equal(stack.depth, UNWIND_MAX_FRAMES);
}

/* A runtime whose compiled frames have three words, and no frame pointer. */
static enum unwind_step step_in_runtime(void *context, const struct stack_copy *copy,
					const struct unwind_frame *frames, size_t depth,
					uint64_t link, struct unwind_frame *caller)
{
	(void)context;
	(void)link;
	if (frames[depth].pc > JIT + 0x800)
		return STEP_NOT_MINE;
	*caller = (struct unwind_frame){ .sp = frames[depth].sp + 24, .fp = frames[depth].fp };
	return stack_copy__read(copy, caller->sp - 8, &caller->pc) ? STEP_TAKEN : STEP_PAST_COPY;
}

static void test_a_runtime_steps_across_its_frames(void **state)
{
	(void)state;
	assemble("x86_64", ".eh_frame", x86_source);
	made.process.step = step_in_runtime;
	SET(made.registers, WORD(8), STACK, JIT);
	SET(made.words, [2] = JIT + 8, [5] = JIT + 0x900, [8] = 1,
	    CODE + FRAMELESS, [13] = CODE + START);
	EXPECT(STACK_WHOLE, JIT, JIT + 8, JIT + 0x900, CODE + FRAMELESS, CODE + START);
	made.sample.stack_size = 5 * 8;
	EXPECT(CUT_STUB, JIT, JIT + 8);
	made.sample.stack_is_full = true;
	EXPECT(CUT_COPY_FULL, JIT, JIT + 8);
}

static void test_marks_give_their_causes_back(void **state)
{
	(void)state;
	for (enum stack_cut cut = STACK_WHOLE + 1; cut < NR_STACK_CUTS; cut++) {
		assert_int_equal(stack_cut__of_mark(stack_cut__mark(cut)), cut);
		assert_true(*stack_cut__text(cut)->cause && *stack_cut__text(cut)->cure);
	}
	assert_int_equal(stack_cut__of_mark(CODE), STACK_WHOLE);
	assert_int_equal(stack_cut__of_mark(PERF_CONTEXT_USER), STACK_WHOLE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, workshop__enter, tear_down)

/* The kernel's chain begins where the interrupt came, which is where the stack was copied. */
static void a_precise_sample_from_elsewhere_is_not_unwound(void **state)
{
	const struct perf_event_header in_user = { .misc = PERF_RECORD_MISC_USER };
	const struct perf_event_attr precise = { .precise_ip = 2 }, plain = { 0 };
	struct stack_sample sample = { &in_user, .ip = 0x1000, .saved.chain_length = 1,
				       .user_chain = (uint64_t[]){ PERF_CONTEXT_USER, 0x2000 } };

	(void)state;
	assert_true(stack_sample__has_moved_on(&sample, &precise));
	assert_false(stack_sample__has_moved_on(&sample, &plain));
	sample.ip = 0x2000;
	assert_false(stack_sample__has_moved_on(&sample, &precise));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_precise_sample_from_elsewhere_is_not_unwound),
#ifdef __x86_64__
		TEST(test_own_stack_through_libc_and_a_signal),
#endif
		TEST(test_arm64_eh_frame),
		TEST(test_arm64_debug_frame),
		TEST(test_arm64_signal_frame),
		TEST(test_the_kernels_chain_is_used_only_where_it_is_right),
		TEST(test_a_frame_address_in_the_red_zone_is_found_in_the_frame),
		TEST(test_no_caller_is_guessed),
		TEST(test_a_rule_may_rely_on_a_register_that_its_callee_leaves_alone),
		TEST(test_a_stack_can_be_too_deep),
		TEST(test_a_runtime_steps_across_its_frames),
		TEST(test_marks_give_their_causes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
