// SPDX-License-Identifier: GPL-2.0-only
/* From a symbol's raw name to the one that is shown, and the one that lasts across builds. */
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "code/symbols/demangle.h"
#include "unit.h"

static void test_demangling(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_Z4worki.cold", "work" },
		{ "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
		  "core::ptr::drop_in_place<u8>" },
		{ "_ZN4shop3add17h0123456789abcdefE.llvm.1234", "shop::add" },
		{ "_RNvNtCs1234_4shop4cart3add", "shop::cart::add" },
		{ "_Zebra", "?" },
		{ "main", "?" },
	};
	char out[DEMANGLED_MAX], doubling[512] = "_Z1fI1pIiiE";

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(demangle(cases[i][0], out) ?: "?", cases[i][1]);

	/* Each argument is a pair of the one before: thirty of them would take gigabytes. */
	for (int i = 1; i <= 30; i++) {
		char last = i < 10 ? '0' + i : 'A' + i - 10, closed[sizeof(doubling) + 8];

		sprintf(strchr(doubling, '\0'), "S0_IS%c_S%c_E", last, last);
		snprintf(closed, sizeof(closed), "%sEvv", doubling);
		if (i <= 5 || i >= 12)
			assert_int_equal(demangle(closed, out) != NULL, i <= 5);
	}
}

static void test_lasting_names(void **state)
{
	static const char *const cases[][3] = {
		/* As it is, in a program, in the kernel. */
		{ "mix.llvm.8215", "mix", "mix" },
		{ "mix.lto_priv.0.isra.1", "mix", "mix.lto_priv.0.isra.1" },
		{ "mix.__uniq.7701.llvm.4", "mix", "mix.__uniq.7701" },
		{ "mix.constprop.0.cold", "mix.cold", "mix.constprop.0.cold" },
		{ "mix.part.0@plt", "mix@plt", "mix.part.0@plt" },
		{ "mix@@LIB_2.17", "mix@@LIB_2.17", "mix@@LIB_2.17" },
		{ "mix.12", "mix", "mix.12" },
		{ "main.cold", "main.cold", "main.cold" },
		{ "main.init.0", "main.init.0", "main.init.0" },
		{ "main.part.func1.2", "main.part.func1.2", "main.part.func1.2" },
		{ ".L.part.1", ".L.part.1", ".L.part.1" },
		{ "mix.", "mix.", "mix." },
	};
	char out[DEMANGLED_MAX];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (int kernel = 0; kernel < 2; kernel++)
			assert_string_equal(stable_name(cases[i][0], kernel, out),
					    cases[i][1 + kernel]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_demangling),
		cmocka_unit_test(test_lasting_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
