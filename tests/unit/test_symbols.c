// SPDX-License-Identifier: GPL-2.0-only
/* Names from programs that are built here and say where their own functions are, and from lists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "code/binaries/module_elf.h"
#include "code/symbols/binary.h"
#include "code/symbols/jit/jit_table.h"
#include "code/symbols/symbols.h"
#include "system/host/kernel.h"
#include "workshop.h"

#define ID_A "aa112233445566778899aabbccddeeff00112233"
#define ID_B "bb112233445566778899aabbccddeeff00112233"
#define ID_SHORT "cc112233445566778899aabbccddeeff"
#define SAVED_A "saved/.build-id/aa/112233445566778899aabbccddeeff00112233"
#define BOOT UINT64_C(0xffffffff9a000000)

/* Prints the address of TARGET, and the start and offset of its map. */
static const char program[] =
	"#include <stdio.h>\n"
	"static int hot(int x) { return x * 3; }\n"
	"int exported(int x) { return x * 5; }\n"
	"int mangled(int x) __asm__(\"_ZN4shop4Cart3addEi\");\n"
	"int mangled(int x) { return x * 7; }\n"
	"int __inner_name(int x) { return x * 9; }\n"
	"int weak_and_longest(int) __attribute__((weak, alias(\"__inner_name\")));\n"
	"int brief(int) __attribute__((alias(\"__inner_name\")));\n"
	"int lengthy(int) __attribute__((alias(\"__inner_name\")));\n"
	"__asm__(\".text\\n.globl sizeless\\nsizeless: nop; nop; nop; nop; nop; nop\");\n"
	"void sizeless(void);\n"
	"int main(void) {\n"
	"  unsigned long at = (unsigned long)TARGET, start, end, offset;\n"
	"  FILE *maps = fopen(\"/proc/self/maps\", \"r\");\n"
	"  while (fscanf(maps, \"%lx-%lx %*s %lx%*[^\\n]\", &start, &end, &offset) == 3)\n"
	"    if (start <= at && at < end) printf(\"%lx %lx %lx\\n\", at, start, offset);\n"
	"  return puts(\"\") < 0 ? hot(1) : 0;\n"
	"}\n";

static struct symbols *symbols;
static struct {
	uint64_t address, start, offset;
} place;

static int set_up(void **state)
{
	workshop__enter(state);
	symbols = symbols__new();
	return symbols__add_directory(symbols, "absent") ||
	       symbols__add_directory(symbols, "saved");
}

static int tear_down(void **state)
{
	symbols__free(symbols);
	return workshop__leave(state);
}

static void forget(void)
{
	symbols__free(symbols);
	symbols = symbols__new();
	assert_int_equal(symbols__add_directory(symbols, "saved"), 0);
}

static void build(const char *target, const char *id, const char *flags)
{
	autofclose FILE *said = NULL;

	workshop__write("app.c", program);
	workshop__run("cc -o app app.c -DTARGET=%s -Wl,--build-id=%s%s %s && ./app >said", target,
		      id ? "0x" : "none", id ?: "", flags);
	said = fopen("said", "re");
	assert_int_equal(fscanf(said, "%" SCNx64 " %" SCNx64 " %" SCNx64, &place.address,
				&place.start, &place.offset),
			 3);
	forget();
}

static struct build_id id_of(const char *text)
{
	struct build_id id = { 0 };

	while (text && id.size < strlen(text) / 2) {
		assert_int_equal(sscanf(text + 2 * id.size, "%2hhx", &id.bytes[id.size]), 1);
		id.size++;
	}
	return id;
}

static const char *name_in(struct binary_query query, uint64_t address, uint64_t start,
			   uint64_t offset)
{
	return binary__function(symbols__binary(symbols, &query), address, start, offset) ?: "?";
}

static const char *name_from(const char *host, const char *id)
{
	struct binary_query query = { .path = workshop__path("app"),
				      .build_id = id_of(id),
				      .host = host };

	return name_in(query, place.address + 2, place.start, place.offset);
}

static const char *name_of(const char *id)
{
	return name_from(NULL, id);
}

static void assert_one_problem(const char *words, bool replaced)
{
	size_t count;
	const struct symbols_problem *problems = symbols__problems(symbols, &count);

	assert_int_equal(count, 1);
	assert_non_null(strstr(problems->reason, words));
	assert_int_equal(problems->replaced, replaced);
}

static void check_layout(const char *flags)
{
	build("hot", ID_A, flags);
	assert_string_equal(name_of(ID_A), "hot");

	/* The debug file alone is enough, though it has lost the offsets. */
	workshop__run("mkdir -p " SAVED_A "; objcopy --only-keep-debug app " SAVED_A "/debug");
	workshop__run("rm app");
	forget();
	assert_string_equal(name_of(ID_A), "hot");
	workshop__run("rm -r saved");
}

static void test_layouts_of_gnu_ld(void **state)
{
	(void)state;
	check_layout("-fPIE -pie");
	check_layout("-fno-PIE -no-pie");
	check_layout("-Wl,-z,noseparate-code");
	check_layout("-static");
}

static void test_layouts_of_lld(void **state)
{
	(void)state;
	workshop__need("ld.lld");
	check_layout("-fuse-ld=lld -fPIE -pie");
	check_layout("-fuse-ld=lld -fno-PIE -no-pie");
	check_layout("-fuse-ld=lld -Wl,-z,max-page-size=65536");
}

static void test_kinds_of_symbol(void **state)
{
	(void)state;
	build("mangled", ID_A, "");
	assert_string_equal(name_of(ID_A), "shop::Cart::add");
	build("__inner_name", ID_A, "");
	assert_string_equal(name_of(ID_A), "lengthy");
	build("sizeless", ID_A, "");
	assert_string_equal(name_of(ID_A), "sizeless");
	build("exported", ID_A, "-s -rdynamic");
	assert_string_equal(name_of(ID_A), "exported");
}

/* Without PIE, the address of a library's function is that of its stub. */
static void test_plt(void **state)
{
	(void)state;
	build("puts", ID_A, "-fno-PIE -no-pie");
	assert_string_equal(name_of(ID_A), "puts@plt");
#ifdef __x86_64__
	build("fopen", ID_A, "-fno-PIE -no-pie -fcf-protection -Wl,-z,ibtplt,-z,now");
	assert_string_equal(name_of(ID_A), "fopen@plt");
#endif
	workshop__need("ld.lld");
	build("puts", ID_A, "-fno-PIE -no-pie -fuse-ld=lld");
	assert_string_equal(name_of(ID_A), "puts@plt");
}

static void test_another_build_is_never_used(void **state)
{
	(void)state;
	build("hot", ID_B, "");
	workshop__run("mkdir -p " SAVED_A "; cp app " SAVED_A "/elf; cp app " SAVED_A "/debug");
	assert_string_equal(name_of(ID_A), "?");
	assert_string_equal(name_from("elsewhere", ID_A), "?");
	assert_string_equal(name_of(ID_SHORT), "?");
	assert_one_problem("another build-id", true);
}

static void test_saved_binary_outlives_a_deploy(void **state)
{
	size_t problems;

	(void)state;
	build("hot", ID_A, "");
	workshop__run("mkdir -p " SAVED_A "; mv app " SAVED_A "/elf");
	workshop__run("cc -o app app.c -DTARGET=main -Dhot=impostor -Wl,--build-id=0x" ID_B);
	assert_string_equal(name_of(ID_A), "hot");
	assert_string_equal(name_of(ID_B), "impostor");
	symbols__problems(symbols, &problems);
	assert_int_equal(problems, 0);

	/* perf's cache, in the home directory, has a link in place of the directory. */
	workshop__run("mkdir -p .debug/.build-id/aa; mv " SAVED_A " .debug/kept");
	workshop__run("ln -s ../../kept .debug/.build-id/aa/%s", &ID_A[2]);
	forget();
	assert_string_equal(name_of(ID_A), "hot");
}

static void test_debug_link(void **state)
{
	static const char *const ids[] = { ID_A, NULL };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		build("hot", ids[i], "");
		workshop__run("mkdir -p .debug; objcopy --only-keep-debug app .debug/app.dbg; "
			      "objcopy --strip-all --add-gnu-debuglink=.debug/app.dbg app");
		assert_string_equal(name_of(ids[i]), "hot");

		workshop__run("cc -o .debug/app.dbg app.c -DTARGET=main -Dhot=impostor");
		forget();
		assert_string_equal(name_of(ids[i]), "?");
		assert_one_problem("stripped", false);
	}
}

static void test_mini_debug_info(void **state)
{
	(void)state;
	workshop__need("xz");
	build("hot", ID_A, "");
	workshop__run("objcopy --only-keep-debug app mini && xz mini && "
		      "objcopy --strip-all --add-section .gnu_debugdata=mini.xz app");
	assert_string_equal(name_of(ID_A), "hot");
}

static void test_padded_build_id(void **state)
{
	(void)state;
	build("hot", ID_SHORT, "");
	assert_string_equal(name_of(ID_SHORT "00000000"), "hot");
	workshop__run("mkdir -p saved/.build-id/cc/%s; mv app saved/.build-id/cc/%s/elf",
		      &ID_SHORT[2], &ID_SHORT[2]);
	forget();
	assert_string_equal(name_of(ID_SHORT "00000000"), "hot");
}

static void test_without_a_build_id_only_this_host_counts(void **state)
{
	struct utsname here;

	(void)state;
	uname(&here);
	build("hot", NULL, "");
	assert_string_equal(name_from(here.nodename, NULL), "hot");
	assert_string_equal(name_from("elsewhere.invalid", NULL), "?");
	assert_one_problem("elsewhere", false);
}

static void test_only_whole_regular_files_give_names(void **state)
{
	static const char *const makers[] = { "mkfifo app", "mkdir app", "ln -s /dev/zero app",
					      "echo text >app", "head -c 300 whole >app" };

	(void)state;
	build("hot", ID_A, "");
	workshop__run("mv app whole");
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		workshop__run("rm -rf app; %s", makers[i]);
		forget();
		assert_string_equal(name_of(ID_A), "?");
		assert_string_equal(name_of(NULL), "?");
	}
}

/* Most damage spares the name. None may crash, leak or hang, which the sanitizers watch. */
static void test_damaged_binaries(void **state)
{
	autobuf struct buf whole = { 0 };
	size_t named = 0, rounds = 500;
	uint64_t seed = 1;

	(void)state;
	build("hot", ID_A, "-Wl,-z,noseparate-code,-z,norelro");
	assert_int_equal(io__read_file(AT_FDCWD, "app", SIZE_MAX, &whole), 0);
	for (size_t round = 0; round < rounds; round++) {
		autoclose int fd = open("app", O_WRONLY | O_CLOEXEC);

		assert_int_equal(io__pwrite(fd, whole.data, whole.size, 0), 0);
		for (int i = 0; i < 40; i++) {
			uint8_t byte = random_below(&seed, 256);

			io__pwrite(fd, &byte, 1, random_below(&seed, whole.size));
		}
		forget();
		named += strcmp(name_of(NULL), "hot") == 0;
	}
	assert_in_range(named, 1, rounds - 1);
}

static void test_saved_kallsyms_follow_each_boot(void **state)
{
	struct binary_query query = { BINARY_KERNEL, KERNEL_NAME "_text", id_of(ID_A),
				      .reference = BOOT };

	(void)state;
	workshop__write("saved/" KERNEL_NAME "/" ID_A "/kallsyms",
			"0000000000000000 A fixed_percpu_data\n"
			"ffffffff81000000 T _text\n"
			"ffffffff81000100 T _stext\n"
			"ffffffff81000200 t __do_sys_getpid\n"
			"ffffffff81000200 T __x64_sys_getpid\n"
			"ffffffff81000300 T _etext\n"
			"ffffffff83000000 t of_that_boot_only\t[xfs]\n");
	assert_string_equal(name_in(query, BOOT + 0x2ff, BOOT, BOOT), "__x64_sys_getpid");
	assert_string_equal(name_in(query, BOOT + 0x2000000, BOOT, BOOT), "?");
	query.reference += 0x200;
	assert_string_equal(name_in(query, BOOT + 0x2ff, BOOT, BOOT), "_text");
	query.path = KERNEL_NAME "_stext";
	assert_string_equal(name_in(query, BOOT + 0x2ff, BOOT, BOOT), "_stext");

	query.build_id = id_of(ID_B);
	assert_string_equal(name_in(query, BOOT + 0x2ff, BOOT, BOOT), "?");
	assert_one_problem("another build-id", true);
}

static int take_kernel(void *context, const struct mapping *mapping)
{
	*(struct mapping *)context = *mapping;
	return -ECANCELED;
}

static void test_running_kernel(void **state)
{
	struct binary_query query = { .kind = BINARY_KERNEL, .path = KERNEL_NAME "_text" };
	struct mapping kernel = { 0 };
	autofclose FILE *said = NULL;
	uint64_t text, function;

	(void)state;
	kernel__mappings("", take_kernel, &kernel);
	workshop__run(
		"for s in _text vfs_read; do grep -m1 \" T $s$\" /proc/kallsyms; done >said; :");
	said = fopen("said", "re");
	if (fscanf(said, "%" SCNx64 " T _text %" SCNx64, &text, &function) != 2 || !text) {
		print_message("the kernel's addresses are hidden\n");
		skip();
	}
	query.build_id = kernel.identity.build_id;
	query.reference = BOOT;
	assert_string_equal(name_in(query, BOOT + function - text + 1, BOOT, BOOT), "vfs_read");
}

static void test_modules(void **state)
{
	struct binary_query query = { .kind = BINARY_MODULE, "[xfs]", id_of(ID_A) };
	struct module_elf elf = { 0 };
	int fd;

	(void)state;
	workshop__write(SAVED_A "/elf", "");
	fd = open(workshop__path(SAVED_A "/elf"), O_WRONLY);
	module_elf__add(&elf, 0x40, "xfs_second", strlen("xfs_second"));
	module_elf__add(&elf, 0, "xfs_first", strlen("xfs_first"));
	assert_int_equal(module_elf__write(&elf, &query.build_id, fd), 0);
	module_elf__release(&elf);
	close(fd);
	assert_string_equal(name_in(query, BOOT + 0x3f, BOOT, 0), "xfs_first");
	assert_string_equal(name_in(query, BOOT + 0x40, BOOT, 0), "xfs_second");

	workshop__write("m.c", "int work(int x) { return x * 3; }\n"
			       "__attribute__((section(\".init.text\"))) int begin_it(void) "
			       "{ return 0; }\n");
	workshop__run("cc -c m.c && ld -r --build-id=0x" ID_B " -o m.ko m.o");
	query = (struct binary_query){ .kind = BINARY_MODULE, workshop__path("m.ko"), id_of(ID_B) };
	assert_string_equal(name_in(query, BOOT + 1, BOOT, 0), "work");
}

static void test_vdso(void **state)
{
	struct binary_query query = { .kind = BINARY_VDSO, .path = "[vdso]" };
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	uint64_t start = getauxval(AT_SYSINFO_EHDR), address;

	(void)state;
	if (!vdso) {
		print_message("there is no vDSO\n");
		skip();
	}
	address = (uintptr_t)(dlsym(vdso, "__vdso_clock_getres") ?:
				      dlsym(vdso, "__kernel_clock_getres"));
	assert_non_null(strstr(name_in(query, address, start, 0), "_clock_getres"));
	query.release = "2.6.32";
	assert_string_equal(name_in(query, address, start, 0), "?");
}

static void test_jit_maps(void **state)
{
	struct binary_query query = { BINARY_JIT, "//anon", id_of(ID_A), .pid = getpid() };
	const char *saved, *live, *foreign;
	char path[64];

	(void)state;
	workshop__write(SAVED_A "/perf.map", "1000 100 JS:~old app.js:1\n"
					     "\nnonsense\n"
					     "0x0000000000001040  0X1F JS:*new app.js:1 \r\n"
					     "2000 10");
	assert_string_equal(name_in(query, 0x1040, 0x1000, 0x1000), "JS:*new app.js:1");
	assert_string_equal(name_in(query, 0x105f, 0x1000, 0x1000), "JS:~old app.js:1");
	assert_string_equal(name_in(query, 0x2000, 0x1000, 0x1000), "?");

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	workshop__write(path, "1000 100 live\n");
	forget();
	saved = name_in(query, 0x1000, 0, 0);
	query.build_id = id_of(NULL);
	live = name_in(query, 0x1000, 0, 0);
	query.host = "elsewhere.invalid";
	foreign = name_in(query, 0x1000, 0, 0);
	unlink(path);
	assert_string_equal(saved, "JS:~old app.js:1");
	assert_string_equal(live, "live");
	assert_string_equal(foreign, "?");
}

static void test_overlaps_agree_with_painting(void **state)
{
	struct table_file file = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 600; round++) {
		struct jit_table table = { 0 };
		char painted[256] = { 0 };

		jit_table__begin_batch(&table, 0, 0, UINT64_MAX);
		for (char name = 'A', last = 'A' + random_below(&seed, 50); name < last; name++) {
			struct symbol symbol = { .start = random_below(&seed, 200),
						 .size = 1 + random_below(&seed, 40) };

			symtab__add(&table.functions, symbol, &name, 1);
			memset(painted + symbol.start, name, symbol.size);
		}
		assert_int_equal(jit_table__index(&table), 0);
		if (round % 2) {
			jit_table__move(&table, &file);
			assert_int_equal(jit_table__bytes(&table), 0);
		}
		for (size_t at = 0; at < sizeof(painted); at++) {
			const struct symbol *found = jit_table__find(&table, at, JIT_NEVER).symbol;

			assert_int_equal(found ? *found->raw : 0, painted[at]);
		}
		jit_table__release(&table);
	}
	table_file__release(&file);
}

/* Each has 30,000 functions, and a name that is longer than a block of the file. */
static struct binary *save_list(int number)
{
	struct binary_query query = { BINARY_JIT, "//anon", id_of(ID_A), .pid = number };
	autobuf struct buf text = { 0 };
	char path[sizeof(SAVED_A "/perf.map")];

	query.build_id.bytes[0] = number;
	snprintf(path, sizeof(path), "saved/.build-id/%02x/%s/perf.map", number, &ID_A[2]);
	buf__printf(&text, "0 10 %02000d\n", number);
	for (int i = 1; i < 30000; i++)
		buf__printf(&text, "%x 10 f%d_%d\n", 16 * i, number, i);
	workshop__write(path, (char *)text.data);
	return symbols__binary(symbols, &query);
}

static void check_lists(struct binary **lists, int count)
{
	char name[2001];

	for (int i = 0; i < 30000; i += 97) {
		for (int number = 0; number < count; number++) {
			snprintf(name, sizeof(name), i ? "f%d_%d" : "%02000d", number, i);
			assert_string_equal(binary__function(lists[number], 16 * i + 15, 0, 0),
					    name);
		}
	}
}

static void test_later_tables_go_to_a_file(void **state)
{
	struct binary *lists[8];
	uint64_t size;

	(void)state;
	for (int number = 0; number < 8; number++)
		lists[number] = save_list(number);
	check_lists(lists, 7);
	assert_in_range(symbols->table_bytes, TABLES_IN_MEMORY, TABLES_IN_MEMORY * 3 / 2);

	size = symbols->table_file.size;
	symbols__set_free_floor(symbols, UINT64_MAX);
	check_lists(lists, 8);
	assert_int_equal(symbols->table_file.size, size);
	assert_int_equal(symbols__read_error(symbols), 0);

	assert_int_equal(ftruncate(symbols->table_file.fd, 0), 0);
	for (int i = 0; i < 30000; i++)
		binary__function(lists[6], 16 * i, 0, 0);
	assert_int_equal(symbols__read_error(symbols), ENODATA);
}

static void test_long_kallsyms(void **state)
{
	struct binary_query query = { BINARY_KERNEL, KERNEL_NAME "_text", id_of(ID_A),
				      .reference = BOOT };
	autobuf struct buf text = { 0 };
	char name[16];

	(void)state;
	/* Out of order, with the reference last, and no newline after it. */
	for (int i = 1; i < 10007; i++)
		buf__printf(&text, "%" PRIx64 " t f%d\n", BOOT + 16 * (i * 31 % 10007),
			    i * 31 % 10007);
	buf__printf(&text, "%" PRIx64 " T _text", BOOT);
	workshop__write("saved/" KERNEL_NAME "/" ID_A "/kallsyms", (char *)text.data);
	for (int i = 1; i < 10007; i++) {
		snprintf(name, sizeof(name), "f%d", i);
		assert_string_equal(name_in(query, BOOT + 16 * i + 15, BOOT, BOOT), name);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_layouts_of_gnu_ld),
		TEST(test_layouts_of_lld),
		TEST(test_kinds_of_symbol),
		TEST(test_plt),
		TEST(test_another_build_is_never_used),
		TEST(test_saved_binary_outlives_a_deploy),
		TEST(test_debug_link),
		TEST(test_mini_debug_info),
		TEST(test_padded_build_id),
		TEST(test_without_a_build_id_only_this_host_counts),
		TEST(test_only_whole_regular_files_give_names),
		TEST(test_damaged_binaries),
		TEST(test_saved_kallsyms_follow_each_boot),
		TEST(test_running_kernel),
		TEST(test_modules),
		TEST(test_vdso),
		TEST(test_jit_maps),
		TEST(test_later_tables_go_to_a_file),
		TEST(test_long_kallsyms),
		cmocka_unit_test(test_overlaps_agree_with_painting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
