// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/runtime.h"

#define ADDRESS(name) &name##_runtime,

const struct runtime *const runtime_table[NR_RUNTIMES] = { RUNTIMES(ADDRESS, ADDRESS) };
