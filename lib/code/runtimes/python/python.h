/* SPDX-License-Identifier: GPL-2.0-only */
/* CPython. */
#pragma once

#include "code/runtimes/runtime.h"

extern const struct runtime python_runtime;
