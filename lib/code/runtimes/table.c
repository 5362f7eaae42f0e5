// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/hotspot.h"
#include "code/runtimes/python/python.h"

const struct runtime *const runtime_table[MAX_RUNTIMES + 1] = {
	&python_runtime,
	&hotspot_runtime,
};
