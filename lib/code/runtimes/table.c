// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/runtime.h"
#include "code/runtimes/runtimes.h"

#define ADDRESS(name) &name##_runtime,

const struct runtime *const runtime_table[NR_RUNTIMES] = { RUNTIMES(ADDRESS, ADDRESS) };

unsigned int runtimes__claims(const char *path)
{
	unsigned int claims = 0;

	for (size_t i = 0; i < NR_RUNTIMES; i++)
		claims |= (unsigned int)runtime_table[i]->claims(path) << i;
	return claims;
}
