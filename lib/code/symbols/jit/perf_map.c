// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/jit/perf_map.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "code/binaries/jit_journal.h"
#include "code/symbols/symbol_lines.h"

/* The recorder saw that the list had this size. */
struct observation {
	uint64_t time, size;
};

/* One list, from when it was begun until it was rewritten. */
struct generation {
	struct observation *observations;
	size_t nr_observations;
	uint64_t begun;
	uint64_t last_seen, last_grown; /* of the one before */
};

static int by_size(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return COMPARE(a->size, b->size) ?: COMPARE(a->time, b->time);
}

/* HotSpot writes its whole list when it is asked to, so the code may be as old as the last one. */
static bool is_written_on_demand(const char *text, size_t size)
{
	const size_t word = strlen("0x0123456789abcdef ");

	return size > 2 * word && !strncmp(text, "0x", 2) && !strncmp(text + word - 1, " 0x", 3) &&
	       text[2 * word - 1] == ' ';
}

static size_t whole_lines(const char *text, size_t from, uint64_t end, size_t size)
{
	const char *last;

	if (end >= size)
		return size;
	last = end > from ? memrchr(text + from, '\n', end - from) : NULL;
	return last ? (size_t)(last + 1 - text) : from;
}

/* A line came after each observation that lacks it, and by the first that has it. */
static void add_generation(struct generation *generation, const char *text, size_t size,
			   uint64_t until, struct jit_table *table)
{
	uint64_t from =
		is_written_on_demand(text, size) ? generation->last_grown : generation->last_seen;
	size_t done = 0;

	if (generation->nr_observations)
		qsort(generation->observations, generation->nr_observations,
		      sizeof(*generation->observations), by_size);
	for (size_t i = 0; i <= generation->nr_observations; i++) {
		struct observation seen = i < generation->nr_observations ?
						  generation->observations[i] :
						  (struct observation){ JIT_NEVER, size };
		size_t end = whole_lines(text, done, seen.size, size);

		if (end > done) {
			jit_table__begin_batch(table, from, seen.time, until);
			jit_map__parse(text + done, end - done, &table->functions);
			generation->last_grown = i < generation->nr_observations ? seen.time : from;
			done = end;
		}
		if (i < generation->nr_observations &&
		    (done == size || !is_written_on_demand(text, size)))
			from = MAX(from, seen.time);
	}
	generation->last_seen = from;
	generation->begun = until;
	generation->nr_observations = 0;
	free(TAKE_PTR(generation->observations));
}

void perf_map__parse(const struct buf *list, const struct buf *journal, struct jit_table *table)
{
	struct generation generation = { 0 };
	struct jit_entry entry;

	for (size_t at = 0; jit_journal__next(journal, &at, &entry);) {
		struct observation *added;

		if (entry.event == JIT_REWRITTEN)
			add_generation(&generation, entry.data, entry.size, entry.time, table);
		/* Another session may tell late of what it saw before the rewriting. */
		if (entry.event != JIT_SEEN || entry.time < generation.begun)
			continue;
		added = ARRAY_APPEND(generation.observations, generation.nr_observations);
		if (added)
			*added = (struct observation){ MIN(entry.time, JIT_NEVER), entry.size };
		table->functions.failed |= !added;
	}
	add_generation(&generation, (const char *)list->data, list->size, UINT64_MAX, table);
}
