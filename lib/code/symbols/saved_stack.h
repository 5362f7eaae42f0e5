/* SPDX-License-Identifier: GPL-2.0-only */
/* Unwinds the stack copies that --call-graph dwarf stores, with the binaries that give names. */
#pragma once

#include "code/symbols/symbols.h"
#include "code/unwind/unwind.h"
#include "perfdata/sample.h"

/* What an unwind_process's find() gives for a map of this binary. The table is made only once. */
enum unwind_code binary__unwind_code(struct binary *binary, const struct unwind_table **table);

/*
 * arch is the recording's, as `uname -m` has it. The depth is 0 if the sample has no user
 * registers, or if that is not x86-64 or arm64.
 */
void saved_stack__unwind(const char *arch, const struct perf_event_attr *attr,
			 const struct sample *sample, const struct unwind_process *process,
			 struct unwound_stack *stack);
