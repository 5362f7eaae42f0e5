/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The functions whose notes have come, by key, for every sampled runtime. The least used go when
 * they take too much.
 */
#pragma once

#include "code/runtimes/runtime.h"

bool notes__has(uint64_t key);
/* NULL if it is not known. It lasts until the next is added. */
const struct function_name *notes__find(uint64_t key);
/* Copies the function's name, file, lines and calls, unless the key is known. */
void notes__add(uint64_t key, const struct function_name *function);
/* A runtime's name_frame(). */
bool notes__name_frame(const struct sampled_frame *frame, struct frame_names *names);
