/* SPDX-License-Identifier: GPL-2.0-only */
/* The small languages that options and event terms share. Failures are usage errors. */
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
