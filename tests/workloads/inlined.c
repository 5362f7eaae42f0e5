// SPDX-License-Identifier: GPL-2.0-only
/*
 * inlined TURNS: spends 60, 30 and 10 percent of its work in three functions that are inlined into
 * one. A comment that ends a line names it for the tests.
 */
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))
/* clang-format off */
#define CHURN(x, rounds) for (int i = 0; i < (rounds); i++) (x) = (x) * (x) % 1000003 + 7

static volatile unsigned long sink = 1;

INLINED unsigned long sixty(unsigned long x) { CHURN(x, 600000); return x; } /* sixty */
INLINED unsigned long thirty(unsigned long x) { CHURN(x, 300000); return x; } /* thirty */
INLINED unsigned long ten(unsigned long x) { CHURN(x, 100000); return x; } /* ten */
INLINED unsigned long checkout(unsigned long x) { return sixty(x); } /* checkout */
/* clang-format on */

static __attribute__((noinline)) void serve(void)
{
	sink = checkout(sink); /* serve-checkout */
	sink = thirty(sink);   /* serve-thirty */
	sink = ten(sink);      /* serve-ten */
}

int main(int argc, char **argv)
{
	for (long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 1; turns > 0; turns--)
		serve(); /* main */
	return 0;
}
