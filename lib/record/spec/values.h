/* SPDX-License-Identifier: GPL-2.0-only */
/* The small languages inside the values of options and event terms. Failures are usage errors. */
#pragma once

#include "record/spec/options.h"

/* Removes the white space around text, in place. */
char *values__trim(char *text);

/* "auto[,BYTES]", "fp[,FRAMES]", "dwarf[,BYTES]", "lbr" or "no". Sets the size, if it has one. */
int values__call_graph(const char *text, enum call_graph *mode, uint32_t *stack_size,
		       uint16_t *max_stack, struct error *err);
int values__stack_size(const char *text, uint32_t *stack_size, struct error *err);
/* "any_call,u". Adds to the mask. */
int values__branch_filter(const char *text, uint64_t *mask, struct error *err);
/* A count of pages or a size, rounded up to what the kernel maps. */
int values__ring_size(const char *text, uint64_t *bytes, struct error *err);
/* "memory:full:20". */
int values__trigger(const char *text, struct trigger_option *trigger, struct error *err);
/* "signal", "1G" or "30s". Sets the limit that it is given, if any. */
int values__switch_output(const char *text, uint64_t *bytes, uint64_t *ns, struct error *err);
