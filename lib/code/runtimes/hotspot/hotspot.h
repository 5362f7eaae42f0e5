/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "code/runtimes/runtime.h"

extern const struct runtime hotspot_runtime;
