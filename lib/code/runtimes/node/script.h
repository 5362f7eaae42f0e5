/* SPDX-License-Identifier: GPL-2.0-only */
/* A function's name, and its script's name and lines. */
#pragma once

#include "code/runtimes/node/objects.h"
#include "code/runtimes/runtime.h"

struct node_function {
	char name[RUNTIME_NAME_MAX];
	int32_t start; /* its offset in the script */
	/* Its file, and the lines of offsets. It lasts until the next note is added. */
	const struct function_name *script;
};

/* Of a SharedFunctionInfo. NULL if it cannot be read. It lasts until the next note is added. */
const struct function_name *node_script__of(struct node_heap *heap, uint64_t shared);
bool node_function__read(struct node_function *function, struct node_heap *heap, uint64_t shared);
