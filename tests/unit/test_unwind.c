// SPDX-License-Identifier: GPL-2.0-only
/* Unwinds this program's own stack, judged by libgcc, and arm64 stacks that are laid out here. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "unwind/saved_stack.h"
#include "workshop.h"

#define MAX_FRAMES 64

static struct symbols *symbols;

static int set_up(void **state)
{
	workshop__enter(state);
	symbols = symbols__new();
	return !symbols;
}

static int tear_down(void **state)
{
	symbols__free(symbols);
	return workshop__leave(state);
}

#ifdef __x86_64__
static struct {
	uint64_t ours[MAX_FRAMES];
	void *theirs[MAX_FRAMES];
	size_t nr_ours, nr_theirs;
} walk;

static bool find_own_map(void *context, uint64_t address, struct unwind_map *map)
{
	autofclose FILE *maps = fopen("/proc/self/maps", "re");
	char line[1024], path[512];
	uint64_t end;

	(void)context;
	while (fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx %*s %lx %*s %*s %511[^\n]", &map->start, &end,
			   &map->offset, path) == 4 &&
		    map->start <= address && address < end) {
			map->binary =
				symbols__binary(symbols, &(struct binary_query){ .path = path });
			return true;
		}
	}
	return false;
}

__attribute__((noinline)) static void walk_own_stack(void)
{
	static const int perf_order[] = { REG_RBX, REG_RBP, REG_RSP, REG_RIP,
					  REG_R12, REG_R13, REG_R14, REG_R15 };
	uint64_t values[ARRAY_SIZE(perf_order)];
	struct sample sample = { .user_regs = { PERF_SAMPLE_REGS_ABI_64, 0xf001c2,
						ARRAY_SIZE(values), values } };
	pthread_attr_t attributes;
	ucontext_t context;
	size_t size;
	void *low;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	pthread_attr_destroy(&attributes);
	getcontext(&context);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = context.uc_mcontext.gregs[perf_order[i]];
	sample.stack.data = (const uint8_t *)context.uc_mcontext.gregs[REG_RSP];
	sample.stack.size = (uint8_t *)low + size - sample.stack.data;
	walk.nr_ours = unwind__sample("x86_64", &sample, find_own_map, NULL, walk.ours, MAX_FRAMES);
	walk.nr_theirs = backtrace(walk.theirs, MAX_FRAMES);
}

/* A frame that is realigned and of variable size is described by expressions. */
__attribute__((noinline)) static void awkward_frame(int size)
{
	volatile char aligned[64] __attribute__((aligned(64))), variable[size];

	aligned[0] = variable[0] = 0;
	walk_own_stack();
	aligned[1] = variable[0] + aligned[0];
}

static int compare(const void *a, const void *b)
{
	(void)a;
	(void)b;
	return raise(SIGUSR1);
}

static void test_through_libc_and_a_signal(void **state)
{
	size_t interrupted = 0;
	int pair[2] = { 0 };

	(void)state;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = awkward_frame }, NULL);
	qsort(pair, 2, sizeof(*pair), compare);

	/* They start at different places in walk_own_stack(), and a sanitizer adds a frame there.
	 */
	assert_in_range(walk.nr_ours, 10, MAX_FRAMES - 2);
	assert_in_range(walk.nr_theirs, walk.nr_ours, walk.nr_ours + 1);
	for (size_t i = 1; i < walk.nr_ours; i++) {
		uint64_t theirs = (uintptr_t)walk.theirs[i + walk.nr_theirs - walk.nr_ours];

		assert_in_range(walk.ours[i], theirs - 1, theirs);
		interrupted += walk.ours[i] == theirs;
	}
	assert_int_equal(interrupted, 1);
}
#endif

#define CODE UINT64_C(0xaaaa00010000)
#define STACK UINT64_C(0xffffc0000000)
#define SIGNATURE (UINT64_C(0x5a) << 48)

/* At offset 0x10000 of the file, and each function 0x100 after the last. */
static const char arm64_source[] = ".text\n"
				   "leaf: .cfi_startproc\n nop\n ret\n .cfi_endproc\n"
				   ".org 0x100\n"
				   "signs: .cfi_startproc\n hint 25\n .cfi_negate_ra_state\n"
				   " sub sp, sp, 48\n .cfi_def_cfa_offset 48\n"
				   " str x30, [sp, 16]\n .cfi_offset x30, -32\n"
				   " bl leaf\n nop\n .cfi_endproc\n"
				   ".org 0x200\n"
				   "framed: .cfi_startproc\n stp x29, x30, [sp, -16]!\n"
				   " mov x29, sp\n .cfi_def_cfa x29, 16\n"
				   " .cfi_offset x29, -16\n .cfi_offset x30, -8\n"
				   " bl signs\n .cfi_endproc\n"
				   ".org 0x300\n"
				   "no_rules: nop\n bl framed\n"
				   ".org 0x400\n"
				   ".globl _start\n_start: .cfi_startproc\n .cfi_undefined x30\n"
				   " bl no_rules\n .cfi_endproc\n";

static bool find_arm64_map(void *context, uint64_t address, struct unwind_map *map)
{
	*map = (struct unwind_map){ context, CODE, 0x10000 };
	return address - CODE < 0x1000;
}

static void check_arm64(const char *section)
{
	static const char *const callers[] = { "leaf", "signs", "framed", "no_rules", "_start" };
	uint64_t stack[] = { [2] = SIGNATURE | (CODE + 0x20c),
			     [8] = STACK + 12 * 8,
			     [9] = CODE + 0x308,
			     [13] = CODE + 0x404 };
	uint64_t x29_x30_sp_pc[] = { STACK + 8 * 8, CODE + 0x110, STACK, CODE }, frames[MAX_FRAMES];
	struct sample sample = {
		.user_regs = { PERF_SAMPLE_REGS_ABI_64, UINT64_C(0xf) << 29, 4, x29_x30_sp_pc },
		.stack = { (uint8_t *)stack, sizeof(stack) },
	};
	struct binary *binary;

	workshop__need("clang");
	workshop__need("ld.lld");
	workshop__write("body.s", arm64_source);
	workshop__run("echo .cfi_sections %s | cat - body.s >app.s && "
		      "clang --target=aarch64-linux-gnu -c app.s && "
		      "ld.lld -z separate-code --eh-frame-hdr -pie -o app app.o",
		      section);
	binary = symbols__binary(symbols, &(struct binary_query){ .path = workshop__path("app") });

	assert_int_equal(
		unwind__sample("aarch64", &sample, find_arm64_map, binary, frames, MAX_FRAMES), 5);
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		assert_string_equal(binary__function(binary, frames[i], CODE, 0x10000), callers[i]);
	assert_int_equal(unwind__sample("aarch64", &sample, find_arm64_map, binary, frames, 2), 2);
	assert_int_equal(unwind__sample("s390x", &sample, find_arm64_map, binary, frames, 2), 0);

	/* A stack that was cut short gives the frames that it holds, and no others. */
	sample.stack.size = 9 * 8 + 7;
	assert_int_equal(
		unwind__sample("aarch64", &sample, find_arm64_map, binary, frames, MAX_FRAMES), 3);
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
#ifdef __x86_64__
		TEST(test_through_libc_and_a_signal),
#endif
		TEST(test_arm64_eh_frame),
		TEST(test_arm64_debug_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
