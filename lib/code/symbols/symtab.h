/* SPDX-License-Identifier: GPL-2.0-only */
/* A table from addresses to symbols. A failed allocation sticks until symtab__index(). */
#pragma once

#include "base/buf.h"
#include "base/cleanup.h"
#include "code/symbols/table_file.h"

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
	bool plt;	/* a stub that calls the named function */
	bool stretched; /* it had no size, and was run up to the next */
};

struct symtab {
	struct symbol *symbols;
	size_t nr_symbols;
	struct buf names;
	bool failed;

	/* Each range ends where the next starts. One that no symbol covers has no owner. */
	uint64_t *starts;
	uint32_t *owners; /* counted from 1 */
	size_t nr_ranges;

	/* Once it has moved to a file, its arrays are at these places there, and NULL here. */
	struct table_file *file;
	uint64_t symbols_at, names_at, starts_at, owners_at;
	struct fetched_symbol *fetched; /* those that look-ups have given */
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

/* The memory that the arrays of an indexed table take. */
size_t symtab__bytes(const struct symtab *table);

/*
 * Moves an indexed table to a file, if that has room, before any look-up. From then on it holds
 * only the symbols that were asked for. A look-up that fails leaves its error in the file.
 */
bool symtab__move(struct symtab *table, struct table_file *file);

/* A symbol that these give lasts as long as the table. */
struct symbol *symtab__symbol(struct symtab *table, size_t index);
struct symbol *symtab__find(struct symtab *table, uint64_t address);

/* The last start or end of a symbol at or before an address, or 0. */
uint64_t symtab__edge(const struct symtab *table, uint64_t address);

/* The symbol that follows an address which has none, or NULL. */
struct symbol *symtab__next(struct symtab *table, uint64_t address);

/* A copy whose names are not to be used. */
static inline struct symbol symtab__peek(const struct symtab *table, size_t index)
{
	return TABLE_ELEMENT(table->file, table->symbols_at, table->symbols, index);
}

/* A whole copy, which the table need not keep. Its raw name may be in the buffer. */
struct symbol symtab__copy(const struct symtab *table, size_t index, struct buf *name);

static inline uint64_t symbol__end(const struct symbol *symbol)
{
	return symbol->start + MIN(symbol->size, UINT64_MAX - symbol->start);
}

static inline const char *symtab__raw_name(const struct symtab *table, const struct symbol *symbol)
{
	return (const char *)table->names.data + symbol->name_at;
}
