/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime hotspot_runtime;
