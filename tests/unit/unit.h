/* SPDX-License-Identifier: GPL-2.0-only */
/* cmocka with the headers that it needs first, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* CI's machine lacks nothing that a unit test needs. */
#undef skip
#define skip() (getenv("CI") ? _fail : _skip)(__FILE__, __LINE__)

/* The next number below limit in the sequence that the first value of *seed picks. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (*seed >> 24) % limit;
}
