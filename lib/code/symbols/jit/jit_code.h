/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of one process's generated code, from its own lists and from its ancestors'. */
#pragma once

#include "code/symbols/binary.h"
#include "code/symbols/jit/jit_table.h"

/* Gives an ancestor's code, which lasts as long as symbols does; or NULL. */
typedef struct jit_code *jit_ancestor_fn(struct symbols *symbols, const struct build_id *id);

/*
 * Sets binary->jit, or else the problem. Without find_ancestor, it is loaded as an ancestor: with
 * only its own lists, which may be empty.
 */
void jit_code__load(struct binary *binary, jit_ancestor_fn *find_ancestor);
void jit_code__free(struct jit_code *code);
/* code may be NULL. */
struct jit_answer jit_code__find(struct jit_code *code, uint64_t address, uint64_t time);
