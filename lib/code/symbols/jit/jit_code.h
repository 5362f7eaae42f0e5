/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of one process's generated code, from its own lists and from its ancestors'. */
#pragma once

#include "code/symbols/binary.h"
#include "code/symbols/jit/jit_table.h"

/* Reads its own lists into binary->jit, which stays NULL without memory. */
void jit_code__load(struct binary *binary);
/* The id of each ancestor in turn, and then NULL. code may be NULL. */
const struct build_id *jit_code__origin(const struct jit_code *code, size_t index);
/* ancestor may be NULL, and otherwise lasts as long as code does. */
void jit_code__inherit(struct jit_code *code, size_t index, struct jit_code *ancestor);
/* If it has no names by now, frees binary->jit and sets the problem. */
void jit_code__finish(struct binary *binary);
void jit_code__free(struct jit_code *code);
/* code may be NULL. */
struct jit_answer jit_code__find(struct jit_code *code, uint64_t address, uint64_t time);
