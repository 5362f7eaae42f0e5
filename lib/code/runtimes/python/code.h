/* SPDX-License-Identifier: GPL-2.0-only */
/* The code objects whose notes have come, by key. The least used go when they take too much. */
#pragma once

#include "code/runtimes/runtime.h"

bool python_code__is_known(uint64_t key);
void python_code__learn(const struct sampled_note *note, size_t size);
bool python_code__name(const struct sampled_frame *frame, struct frame_names *names);
