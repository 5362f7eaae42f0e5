// SPDX-License-Identifier: GPL-2.0-only
/* The table maker, judged by libdw and by compilers' own rules; and tables as untrusted input. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "code/unwind/maker.h"
#include "code/unwind/sources.h"
#include "code/unwind/table.h"
#include "workshop.h"

#define autotable CLEANUP(unwind_table__free)

static struct error err;

static int make(int fd, int debug_fd, struct unwind_table **table)
{
	autoelf struct elf_file *elf = NULL, *debug = NULL;
	autobuf struct buf block = { 0 };
	int ret = elf_file__open_fd(fd, &elf);

	if (debug_fd >= 0)
		assert_int_equal(elf_file__open_fd(debug_fd, &debug), 0);
	ret = ret ?: unwind_table__make_from(elf, debug, &block, &err);
	return ret ?: unwind_table__adopt(TAKE_PTR(block.data), block.size, table);
}

static struct unwind_table *table_of(const char *path)
{
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct unwind_table *table = NULL;

	if (make(fd, -1, &table))
		fail_msg("%s: %s", path, err.cause);
	return table;
}

static Elf64_Shdr section_of(const char *path, const char *name)
{
	autoelf struct elf_file *elf = NULL;

	assert_int_equal(elf_file__open(path, &elf), 0);
	assert_non_null(elf_file__section(elf, name));
	return *elf_file__section(elf, name);
}

static const char *c_library(void)
{
	Dl_info info;

	assert_true(dladdr(gnu_dev_major, &info));
	return info.dli_fname;
}

/* Where libdw has a register saved at an offset from the frame address, so must we. */
static void compare_slot(Dwarf_Frame *frame, int number, struct rule_value ours)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
		assert_true(ours.load && ours.base == BASE_CFA);
		assert_int_equal(ours.offset, ops[1].number);
	} else if (!count) {
		assert_false(ours.load);
	}
}

static size_t compare_with_libdw(const char *path)
{
	autotable struct unwind_table *table = table_of(path);
	const struct unwind_arch *arch = unwind_arch__of_machine(table->header.machine);
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	Elf64_Shdr text = section_of(path, ".text");
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	Dwarf_Addr end;
	size_t rows = 0;

	for (Dwarf_Addr at = text.sh_addr; at < text.sh_addr + text.sh_size; at = end) {
		autofree Dwarf_Frame *frame = NULL;
		Dwarf_Op *cfa;
		size_t count;
		int column;

		end = at + 4;
		if (dwarf_cfi_addrframe(cfi, at, &frame))
			continue;
		column = dwarf_frame_info(frame, NULL, &end, NULL);
		if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1)
			continue;
		for (Dwarf_Addr byte = at; byte < end; byte += MAX(end - at - 1, 1)) {
			const struct unwind_rule *rule =
				unwind_table__rule(table, byte - text.sh_addr + text.sh_offset);

			if (rule->kind == RULE_ENTRY)
				continue;
			assert_int_equal(rule->kind, RULE_CALL);
			assert_int_equal(rule->cfa_base, cfa->number);
			assert_int_equal(rule->cfa_offset, cfa->number2);
			compare_slot(frame, column, rule->slots[SLOT_RETURN_ADDRESS]);
			for (int s = SLOT_FP; s < NR_RULE_SLOTS; s++)
				if (arch->slot_registers[s] != NO_REGISTER)
					compare_slot(frame, arch->slot_registers[s],
						     rule->slots[s]);
		}
		rows++;
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return rows;
}

static void test_every_rule_of_the_c_library_is_libdws(void **state)
{
	(void)state;
	assert_true(compare_with_libdw(c_library()) > 5000);
}

/* Whether two rules find the return address in one place, where they begin from one register. */
static bool rules_agree(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return a->kind == b->kind && (a->cfa_base != b->cfa_base || a->cfa_offset == b->cfa_offset);
}

/* With its rules hidden, they must be worked out again from the machine code. */
static void test_inferred_rules_are_the_compilers(void **state)
{
	Elf64_Shdr text = section_of(c_library(), ".text");
	autotable struct unwind_table *given = table_of(c_library()), *inferred = NULL;
	size_t all = 0, found = 0, wrong = 0;

	(void)state;
	workshop__run("objcopy --rename-section .eh_frame=.hidden %s hidden", c_library());
	inferred = table_of("hidden");
	for (uint64_t at = text.sh_offset; at < text.sh_offset + text.sh_size; at++) {
		const struct unwind_rule *theirs = unwind_table__rule(given, at);
		const struct unwind_rule *ours = unwind_table__rule(inferred, at);

		if (theirs->kind != RULE_CALL)
			continue;
		all++;
		found += ours->kind != RULE_NONE;
		wrong += ours->kind != RULE_NONE && !rules_agree(ours, theirs);
	}
	print_message("of %zu bytes, %zu have an inferred rule and %zu another\n", all, found,
		      wrong);
	assert_true(found > all * 8 / 10 && found < all);
	/* Some of its assembly has wrong rules of its own. */
	assert_true(wrong < found / 200);
}

static const char program[] = "int puts(const char *);\n"
			      "int deep(int n) { volatile char a[300]; a[n] = puts(\"\"); "
			      "return n ? deep(n - 1) + a[1] : 0; }\n"
			      "int main(int n, char **v) { return deep(n) + !v; }\n";

static void assert_same_rules(const char *a, const char *b, const char *section)
{
	autotable struct unwind_table *first = table_of(a), *second = table_of(b);
	Elf64_Shdr in_a = section_of(a, section), in_b = section_of(b, section);

	assert_int_equal(in_a.sh_size, in_b.sh_size);
	for (uint64_t at = 0; at < in_a.sh_size; at++) {
		const struct unwind_rule *rule = unwind_table__rule(first, in_a.sh_offset + at);

		assert_memory_equal(rule, unwind_table__rule(second, in_b.sh_offset + at),
				    sizeof(*rule));
	}
}

static void test_a_plt_has_the_same_rules_without_the_linkers(void **state)
{
	static const char *const forms[] = { "", "-fcf-protection -Wl,-z,ibtplt" };

	(void)state;
#ifndef __x86_64__
	skip();
#endif
	workshop__write("app.c", program);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		workshop__run("cc -O2 %s -Wl,-z,lazy app.c -o with && cc -O2 %s "
			      "-Wl,-z,lazy,--no-ld-generated-unwind-info app.c -o without",
			      forms[i], forms[i]);
		assert_same_rules("with", "without", ".plt");
		assert_same_rules("with", "without", ".plt.got");
	}
}

static void test_rules_are_found_wherever_they_are_kept(void **state)
{
	autotable struct unwind_table *plain = NULL, *other = NULL, *apart = NULL;
	autoclose int fd = -1, debug_fd = -1;

	(void)state;
	workshop__write("app.c", program);
	workshop__run(
		"cc -O2 app.c -o eh && cp eh headless && "
		"cc -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables app.c -o debug && "
		"objcopy --compress-debug-sections=zlib debug packed && "
		"objcopy --only-keep-debug debug only && strip -o stripped debug");
	assert_same_rules("eh", "debug", ".text");
	assert_same_rules("eh", "packed", ".text");

	plain = table_of("debug");
	fd = open("stripped", O_RDONLY | O_CLOEXEC);
	debug_fd = open("only", O_RDONLY | O_CLOEXEC);
	assert_int_equal(make(fd, debug_fd, &apart), 0);
	assert_int_equal(apart->size, plain->size);
	assert_memory_equal(apart->block, plain->block, plain->size);

	close_fd(&fd);
	fd = open("headless", O_RDWR | O_CLOEXEC);
	assert_int_equal(io__pwrite(fd, "\0", 2, offsetof(Elf64_Ehdr, e_shnum)), 0);
	other = table_of("headless");
	unwind_table__free(plain);
	plain = table_of("eh");
	for (uint64_t at = section_of("eh", ".text").sh_offset, end = at + 64; at < end; at++)
		assert_memory_equal(unwind_table__rule(plain, at), unwind_table__rule(other, at),
				    sizeof(struct unwind_rule));
}

static void test_a_broken_function_costs_only_its_own_rules(void **state)
{
	autotable struct unwind_table *table = NULL;
	uint64_t text;

	(void)state;
	workshop__write("app.s", ".text\n bad: .cfi_startproc\n nop\n .cfi_escape 0x1f\n"
				 " .org 16\n .cfi_endproc\n"
				 "good: .cfi_startproc\n .org 32\n .cfi_endproc\n");
	workshop__run("cc -nostdlib -shared app.s -o app 2>/dev/null");
	table = table_of("app");
	text = section_of("app", ".text").sh_offset;
	assert_int_equal(table->header.nr_broken, 1);
	assert_int_equal(unwind_table__rule(table, text + 8)->kind, RULE_INEXPRESSIBLE);
	assert_int_equal(unwind_table__rule(table, text + 16)->kind, RULE_CALL);
}

/* An expression that depends on the address is run for each byte, here a billion times over. */
static void test_endless_rules_are_refused(void **state)
{
	struct unwind_table *table = NULL;
	autoclose int fd = -1;

	(void)state;
#ifndef __x86_64__
	skip();
#endif
	workshop__write("app.s", ".text\n .cfi_startproc\n .cfi_escape 0x0f, 0xe4, 0x07\n"
				 " .cfi_escape 0x77, 8, 0x80, 0\n"
				 " .rept 248\n .cfi_escape 0x0a, 0, 0, 0x1a\n .endr\n"
				 " .org 1 << 20\n .cfi_endproc\n");
	workshop__run("cc -nostdlib -shared app.s -o app");
	fd = open("app", O_RDONLY | O_CLOEXEC);
	assert_int_equal(make(fd, -1, &table), -EFBIG);
}

/* With no count in the header, the first section has it. libelf would make room for them all. */
static void test_a_sparse_file_cannot_claim_endless_sections(void **state)
{
	const uint64_t count = 1 << 20;
	autoelf struct elf_file *elf = NULL;
	autoclose int fd = -1;
	Elf64_Ehdr header;

	(void)state;
	workshop__write("app.c", program);
	workshop__run("cc app.c -o app");
	fd = open("app", O_RDWR | O_CLOEXEC);
	assert_int_equal(io__pread(fd, &header, sizeof(header), 0), 0);
	assert_int_equal(io__pwrite(fd, "\0", 2, offsetof(Elf64_Ehdr, e_shnum)), 0);
	assert_int_equal(io__pwrite(fd, &count, sizeof(count),
				    header.e_shoff + offsetof(Elf64_Shdr, sh_size)),
			 0);
	assert_int_equal(ftruncate(fd, header.e_shoff + count * sizeof(Elf64_Shdr)), 0);
	assert_int_equal(elf_file__open_fd(fd, &elf), -ENOEXEC);
}

static void look_everywhere(const struct unwind_table *table)
{
	for (uint64_t at = 0; at < 0x20000; at += 61)
		assert_in_range(unwind_table__rule(table, at) - table->rules, 0,
				table->header.nr_rules - 1);
}

static void damage(uint8_t *bytes, size_t size, uint64_t *seed)
{
	for (uint64_t left = 1 + random_below(seed, 4); left; left--)
		bytes[random_below(seed, size)] = random_below(seed, 256);
}

static void test_damage_gives_an_error_or_a_sound_table(void **state)
{
	autoclose int fd = memfd_create("damaged", MFD_CLOEXEC);
	autotable struct unwind_table *sound = NULL;
	size_t refused_binaries = 0, refused_tables = 0;
	autobuf struct buf file = { 0 };
	Elf64_Shdr frames;
	uint64_t seed = 1;

	(void)state;
	workshop__write("app.c", program);
	workshop__run("cc -O2 app.c -o app");
	sound = table_of("app");
	frames = section_of("app", ".eh_frame");
	for (int round = 0; round < 1000; round++) {
		autotable struct unwind_table *made = NULL, *adopted = NULL;
		uint8_t *block = memcpy(malloc(sound->size), sound->block, sound->size);

		file.size = 0;
		assert_int_equal(io__read_file(AT_FDCWD, "app", 1 << 20, &file), 0);
		damage(file.data + (round % 4 ? frames.sh_offset : 0), frames.sh_size, &seed);
		assert_int_equal(io__pwrite(fd, file.data, file.size, 0), 0);
		refused_binaries += !!make(fd, -1, &made);
		if (made)
			look_everywhere(made);

		damage(block, sound->size, &seed);
		refused_tables +=
			!!unwind_table__adopt(block, sound->size - !(round % 50), &adopted);
		if (adopted)
			look_everywhere(adopted);
	}
	assert_in_range(refused_binaries, 50, 950);
	assert_in_range(refused_tables, 50, 950);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, workshop__enter, workshop__leave)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_every_rule_of_the_c_library_is_libdws),
		TEST(test_inferred_rules_are_the_compilers),
		TEST(test_a_plt_has_the_same_rules_without_the_linkers),
		TEST(test_rules_are_found_wherever_they_are_kept),
		TEST(test_a_broken_function_costs_only_its_own_rules),
		TEST(test_endless_rules_are_refused),
		TEST(test_a_sparse_file_cannot_claim_endless_sections),
		TEST(test_damage_gives_an_error_or_a_sound_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
