/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a function's name, file and lines of its note. */
#pragma once

#include "code/runtimes/runtime.h"

void ruby_code__learn(const struct sampled_note *head, size_t size);
