/* SPDX-License-Identifier: GPL-2.0-only */
/* libdw's own unwinder, as a judge of ours. */
#pragma once

#include "perfdata/sample.h"
#include "record/stream/maps.h"

/* Writes the address within each frame's instruction, and returns how many. */
size_t libdw_stack__unwind(const struct sample *sample, const struct maps *maps,
			   uint64_t *addresses, size_t room);
