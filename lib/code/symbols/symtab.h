/* SPDX-License-Identifier: GPL-2.0-only */
/* A table from addresses to symbols. A failed allocation sticks until symtab__index(). */
#pragma once

#include "base/buf.h"
#include "base/cleanup.h"

enum symbol_binding {
	SYMBOL_WEAK,
	SYMBOL_LOCAL,
	SYMBOL_GLOBAL
};

struct symbol {
	uint64_t start;
	uint64_t size;	   /* 0 if it is unknown */
	const char *raw;   /* as the file has it; set by symtab__index() */
	const char *shown; /* kept here by binary__function() */
	uint32_t name_at;  /* in the table's names, so it also tells which symbol was added later */
	uint8_t binding;
	bool plt; /* a stub that calls the named function */
};

struct symtab {
	struct symbol *symbols;
	size_t nr_symbols;
	struct buf names;
	bool failed;

	/* Each range ends where the next starts. One that no symbol covers has no owner. */
	uint64_t *starts;
	struct symbol **owners;
	size_t nr_ranges;
};

void symtab__release(struct symtab *table);

/* Takes the start, size, binding and plt of symbol. */
void symtab__add(struct symtab *table, struct symbol symbol, const char *name, size_t name_size);

/* Runs each symbol of unknown size up to the next, and keeps the alias that perf keeps. */
void symtab__sort(struct symtab *table);

/*
 * Makes the table ready for symtab__find(). Nothing may be added afterwards. Where symbols overlap,
 * the one that starts last has the address.
 */
int symtab__index(struct symtab *table);

struct symbol *symtab__find(const struct symtab *table, uint64_t address);

/* The symbol that follows an address which has none, or NULL. */
struct symbol *symtab__next(const struct symtab *table, uint64_t address);

static inline uint64_t symbol__end(const struct symbol *symbol)
{
	return symbol->start + MIN(symbol->size, UINT64_MAX - symbol->start);
}

static inline const char *symtab__raw_name(const struct symtab *table, const struct symbol *symbol)
{
	return (const char *)table->names.data + symbol->name_at;
}
