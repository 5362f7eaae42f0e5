/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the versions of V8. */
#pragma once

#include "base/error.h"
#include "code/runtimes/loaded.h"
#include "code/runtimes/node/layout.h"

#define V8_MAJOR "_ZN2v88internal7Version6major_E"

/* Returns as attach() does. */
int node_layout__find(struct node_layout *layout, const struct loaded_elf *elf, struct error *err);
/* The size of the instruction that the bytecode begins with, prefix and all; or 0. */
size_t node_layout__instruction_size(const struct node_layout *layout, const uint8_t *bytecode,
				     size_t size);
