/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the note about a code object into a name, a file and lines. */
#pragma once

#include "code/runtimes/runtime.h"

void python_code__learn(const struct sampled_note *note, size_t size);
