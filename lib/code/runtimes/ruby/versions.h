/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a process's layout: by its version, and by a look at what it holds. */
#pragma once

#include "code/runtimes/ruby/layout.h"
#include "code/runtimes/runtime.h"

/* Returns as attach() does. salt tells the process from others. */
int ruby_layout__find(struct ruby_layout *layout, const struct loaded_elf *elf, uint64_t salt,
		      struct error *err);
