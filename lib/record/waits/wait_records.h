/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the kernel's samples of context switches, and makes the samples of offcpu-time. */
#pragma once

#include "record/waits/wait_stack.h"

/*
 * attr is that of offcpu-time, in both. The place points into the record. False if the record is
 * not what attrs__switch_samples() asks for.
 */
bool switch_sample__parse(struct wait_place *place, const struct perf_event_attr *attr,
			  const struct perf_event_header *record);

/* Appends a sample that looks like the kernel's, with the stack's id for its own. */
void wait_sample__add(struct buf *out, const struct perf_event_attr *attr, pid_t pid,
		      const struct wait_stack *stack, uint64_t time, uint64_t period);

/* The period of such a sample. */
uint64_t wait_sample__period(const struct perf_event_attr *attr,
			     const struct perf_event_header *record);

/* Fills in the registers that a place from /proc has, as the unwinder takes them. Gives their mask.
 */
uint64_t wait_place__few_registers(const struct wait_place *place, uint64_t values[3]);
