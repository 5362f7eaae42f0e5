/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the kernel and its modules lie. Nothing is visited if their addresses are hidden. */
#pragma once

#include "system/host/mapping.h"
#include "system/host/modules.h"

/* perf's name for the kernel. Its mapping has the name of the symbol at its start after this. */
#define KERNEL_NAME "[kernel.kallsyms]"

/* Visits the kernel, then each module as "[name]". The modules may lie within the first. */
int kernel__visit(const char *root, const struct modules *modules, mapping_fn *visit,
		  void *context);
/* The same with the modules of modules__list(), for those that need only their starts. */
int kernel__mappings(const char *root, mapping_fn *visit, void *context);

/* NULL if the kernel's address shows; else the cause and the cure. */
const char *kernel__why_hidden(const char *root);
