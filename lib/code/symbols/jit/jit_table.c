// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/jit/jit_table.h"

#include <string.h>

#define MEMO_BITS 12
#define MOVED_MEMO_BITS 8

/* An answer for a reused address, and the times between which nothing about it changes. */
struct jit_memo {
	uint64_t address, since, until;
	struct jit_answer answer;
};

/* The functions at one address, sorted by how they stand to one time. */
struct jit_search {
	struct jit_table *table;
	uint64_t time;
	struct jit_memo memo;
	struct symbol *current; /* the last that had come */
	struct symbol *coming;	/* one that may have */
	struct symbol *later;	/* the first that had not */
	bool others_coming, others_later;
	size_t count;
};

void jit_table__release(struct jit_table *table)
{
	symtab__release(&table->functions);
	free(table->batches);
	free(table->reach);
	free(table->memos);
	*table = (struct jit_table){ 0 };
}

void jit_table__begin_batch(struct jit_table *table, uint64_t from, uint64_t by, uint64_t until)
{
	struct jit_batch *batch = ARRAY_APPEND(table->batches, table->nr_batches);

	if (batch)
		*batch =
			(struct jit_batch){ table->functions.names.size, MIN(from, by), by, until };
	table->functions.failed |= !batch;
}

static struct jit_batch batch_at(const struct jit_table *table, size_t index)
{
	return TABLE_ELEMENT(table->file, table->batches_at, table->batches, index);
}

static struct jit_batch batch_of(const struct jit_table *table, const struct symbol *symbol)
{
	size_t first = 0;

	for (size_t count = table->nr_batches; count > 1; count -= count / 2)
		first += batch_at(table, first + count / 2).first_name <= symbol->name_at ?
				 count / 2 :
				 0;
	return batch_at(table, first);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the range. */
static uint64_t measure_reach(struct jit_table *table, size_t first, size_t end)
{
	size_t middle = first + (end - first) / 2;
	uint64_t below, above;

	if (first == end)
		return 0;
	below = measure_reach(table, first, middle);
	above = measure_reach(table, middle + 1, end);
	return table->reach[middle] =
		       MAX(symbol__end(&table->functions.symbols[middle]), MAX(below, above));
}

int jit_table__index(struct jit_table *table)
{
	int ret = symtab__index(&table->functions);

	if (ret || !table->functions.nr_symbols)
		return ret;
	table->reach = reallocarray(NULL, table->functions.nr_symbols, sizeof(*table->reach));
	if (!table->reach)
		return -ENOMEM;
	measure_reach(table, 0, table->functions.nr_symbols);
	return 0;
}

size_t jit_table__bytes(const struct jit_table *table)
{
	size_t bytes = symtab__bytes(&table->functions);

	if (table->file || !table->functions.nr_symbols)
		return bytes;
	return bytes + table->nr_batches * sizeof(*table->batches) +
	       table->functions.nr_symbols * sizeof(*table->reach) +
	       (sizeof(*table->memos) << MEMO_BITS);
}

void jit_table__move(struct jit_table *table, struct table_file *file)
{
	const struct table_array arrays[] = {
		{ table->batches, table->nr_batches * sizeof(*table->batches), &table->batches_at },
		{ table->reach, table->functions.nr_symbols * sizeof(*table->reach),
		  &table->reach_at },
	};

	if (!symtab__move(&table->functions, file) ||
	    !table_file__add(file, arrays, ARRAY_SIZE(arrays)))
		return;
	free(TAKE_PTR(table->batches));
	free(TAKE_PTR(table->reach));
	table->file = file;
}

static bool differ(const struct symbol *a, const struct symbol *b)
{
	return a && b && strcmp(a->raw, b->raw) != 0;
}

static void narrow(struct jit_search *search, uint64_t change)
{
	if (change <= search->time)
		search->memo.since = MAX(search->memo.since, change);
	else
		search->memo.until = MIN(search->memo.until, change);
}

static void consider_later(struct jit_search *search, struct symbol *symbol, uint64_t from)
{
	uint64_t first = search->later ? batch_of(search->table, search->later).from : UINT64_MAX;

	if (from == first) {
		search->others_later |= differ(search->later, symbol);
	} else if (from < first) {
		search->later = symbol;
		search->others_later = false;
	}
}

static void consider(struct jit_search *search, struct symbol *symbol)
{
	const struct jit_batch batch = batch_of(search->table, symbol);

	search->memo.answer.varies |= search->count++ || batch.until != UINT64_MAX;
	narrow(search, batch.from);
	narrow(search, batch.by);
	narrow(search, batch.until);
	if (batch.until <= search->time)
		return;
	if (batch.by <= search->time) {
		if (!search->current || symbol->name_at > search->current->name_at)
			search->current = symbol;
	} else if (batch.from <= search->time) {
		search->others_coming |= differ(search->coming, symbol);
		search->coming = symbol;
	} else {
		consider_later(search, symbol, batch.from);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the range. */
static void visit(struct jit_search *search, size_t first, size_t end)
{
	size_t middle = first + (end - first) / 2;
	uint64_t address = search->memo.address;
	struct jit_table *table = search->table;
	struct symbol node, *symbol;

	if (first == end ||
	    TABLE_ELEMENT(table->file, table->reach_at, table->reach, middle) <= address)
		return;
	node = symtab__peek(&table->functions, middle);
	visit(search, first, middle);
	if (node.start > address)
		return;
	if (address < symbol__end(&node) && (symbol = symtab__symbol(&table->functions, middle)))
		consider(search, symbol);
	visit(search, middle + 1, end);
}

static void judge(struct jit_search *search)
{
	struct jit_answer *answer = &search->memo.answer;
	struct symbol *listed = search->current ?: search->coming;

	if (listed ? search->others_coming || differ(search->current, search->coming) :
		     search->others_later) {
		answer->verdict = JIT_AMBIGUOUS;
	} else if (listed || search->later) {
		answer->symbol = listed ?: search->later;
		answer->verdict = search->current ? JIT_LISTED :
				  listed	  ? JIT_BEING_LISTED :
						    JIT_LISTED_LATER;
	}
}

struct jit_answer jit_table__find(struct jit_table *table, uint64_t address, uint64_t time)
{
	struct jit_search search = { table, MIN(time, JIT_NEVER),
				     .memo = { address, .until = UINT64_MAX } };
	unsigned int bits = table->file ? MOVED_MEMO_BITS : MEMO_BITS;
	size_t slot = address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
	const struct jit_memo *memo = table->memos ? &table->memos[slot] : NULL;

	if (memo && memo->address == address && memo->since <= search.time &&
	    search.time < memo->until)
		return memo->answer;
	if (symtab__find(&table->functions, address))
		visit(&search, 0, table->functions.nr_symbols);
	judge(&search);
	if (search.count > 1 && !table->memos)
		table->memos = calloc(1 << bits, sizeof(*table->memos));
	if (search.count > 1 && table->memos)
		table->memos[slot] = search.memo;
	return search.memo.answer;
}
