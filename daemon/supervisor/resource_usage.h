/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPU time and memory of all our processes. */
#pragma once

#include "supervisor/supervisor.h"

/* {"processes", "cpu_seconds", "resident_bytes"}. The CPU time never falls. */
json_t *resource_usage__status(const struct supervisor *sup);
