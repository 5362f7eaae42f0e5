/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The methods that are inlined at an instruction of an nmethod. The compilers describe only calls
 * and safepoints. Any other instruction is given the methods that the code is in both at a
 * described point before it and at the next one after it, so it may lack inner ones but has no
 * wrong one.
 */
#pragma once

#include "code/runtimes/hotspot/blobs.h"

#define MAX_INLINED 64

struct java_place {
	struct java_method *method;
	uint32_t line;
};

/* The innermost first. Returns how many, which is at least one. */
size_t scopes__find(struct jvm *jvm, const struct code_blob *blob, uint64_t pc, bool exact,
		    struct java_place places[MAX_INLINED]);
