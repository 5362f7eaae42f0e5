/* SPDX-License-Identifier: GPL-2.0-only */
/* Generated functions, each with the time in which it had its addresses. */
#pragma once

#include "code/symbols/symtab.h"

/* Later than any sample. As the time of a look-up, it gives the last function to be listed. */
#define JIT_NEVER (UINT64_MAX - 1)

/* Functions that came at one time, as far as is known. */
struct jit_batch {
	uint32_t first_name; /* see struct symbol */
	uint64_t from, by;   /* they came between these two */
	uint64_t until;	     /* their list was replaced then; UINT64_MAX if it never was */
};

enum jit_verdict {
	JIT_UNLISTED,
	JIT_LISTED,
	JIT_BEING_LISTED, /* at about that time, where no other had been */
	JIT_LISTED_LATER, /* only after that time, as runtimes that buffer or dump their lists do */
	JIT_AMBIGUOUS,	  /* one function took another's place at about that time */
};

struct jit_answer {
	struct symbol *symbol;
	enum jit_verdict verdict;
	bool varies; /* at another time, there may be another symbol */
};

/* It starts zeroed. A failed allocation sticks until jit_table__index(). */
struct jit_table {
	struct symtab functions;
	struct jit_batch *batches;
	size_t nr_batches;
	uint64_t *reach; /* the highest end below each node of the tree that the sorted array is */
	struct jit_memo *memos;
	struct table_file *file; /* as in struct symtab */
	uint64_t batches_at, reach_at;
};

void jit_table__release(struct jit_table *table);
/* For the functions that are added from now on. */
void jit_table__begin_batch(struct jit_table *table, uint64_t from, uint64_t by, uint64_t until);
/* Returns 0 or -ENOMEM. Nothing may be added afterwards. */
int jit_table__index(struct jit_table *table);
/* As symtab__bytes() and symtab__move(). */
size_t jit_table__bytes(const struct jit_table *table);
void jit_table__move(struct jit_table *table, struct table_file *file);
struct jit_answer jit_table__find(struct jit_table *table, uint64_t address, uint64_t time);
