// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/thin_unnamed.h"

#include <math.h>

#include "analyze/history/key.h"
#include "base/compare.h"
#include "code/symbols/unnamed.h"

/* A function's own share counts so many times as much as that of its callees. */
#define OWN_WORTH 8
#define WHOLE_SHARE 1e12

/* The columns of a row for each unnamed function. */
enum {
	WORTH,
	HEIR, /* the function that takes its sums, or 0 if it stays */
	NR_COLUMNS
};

#define FOR_EACH_BLOCK(block, summary)                        \
	for (struct summary_block *block = (summary)->blocks; \
	     block < (summary)->blocks + (summary)->nr_blocks; block++)

static int weigh_table(struct sums *unnamed, struct dictionary *dictionary,
		       const struct sums *table, const uint64_t *totals, double factor,
		       struct error *err)
{
	for (size_t row = 0; row < table->count; row++) {
		struct stored_function function;
		uint64_t *columns;

		if (dictionary__function(dictionary, table->ids[row], &function, err))
			return -err->code;
		if (!function.place || function.kind != LOCATION_USER)
			continue;
		columns = sums__row(unnamed, table->ids[row]);
		if (!columns)
			return error__oom(err);
		for (size_t i = 0; i < table->width; i++)
			columns[WORTH] +=
				(uint64_t)(factor * WHOLE_SHARE *
					   fmin(share_of(sums__at(table, row)[i], totals[i]), 1));
	}
	return 0;
}

/* By their shares of the samples and of every member. */
static int weigh(struct sums *unnamed, struct summary *summary, struct dictionary *dictionary,
		 struct error *err)
{
	uint64_t totals[MAX_SUMS_WIDTH] = { 0 };

	FOR_EACH_BLOCK(block, summary)
		sums__total(&block->tables[TABLE_OWN], totals);
	FOR_EACH_BLOCK(block, summary)
		if (weigh_table(unnamed, dictionary, &block->tables[TABLE_OWN], totals, OWN_WORTH,
				err) ||
		    weigh_table(unnamed, dictionary, &block->tables[TABLE_CALLERS], totals, 1, err))
			return -err->code;
	return 0;
}

static int heaviest_first(const void *left, const void *right)
{
	const uint64_t *a = *(uint64_t *const *)left, *b = *(uint64_t *const *)right;

	return COMPARE(b[WORTH], a[WORTH]) ?: COMPARE(a, b);
}

static int find_heir(struct dictionary *dictionary, uint32_t id, uint32_t *heir, struct error *err)
{
	struct stored_function function;
	struct code_place place;
	char build[PLACE_TEXT];

	if (dictionary__function(dictionary, id, &function, err))
		return -err->code;
	if (code_place__parse(function.place, &place) && place.in_file) {
		place.address = place.map_offset = 0;
		function.place = code_place__format(&place, build);
	} else {
		function.name = OTHER_NAME;
		function.place = code_place__build(function.place, build);
	}
	return dictionary__add_function(dictionary, &function, heir, err);
}

static int choose_heirs(struct sums *unnamed, struct dictionary *dictionary, size_t limit,
			struct error *err)
{
	autofree uint64_t **order = calloc(unnamed->count, sizeof(*order));

	if (!order)
		return error__oom(err);
	for (size_t row = 0; row < unnamed->count; row++)
		order[row] = sums__at(unnamed, row);
	qsort(order, unnamed->count, sizeof(*order), heaviest_first);
	for (size_t i = limit; i < unnamed->count; i++) {
		uint32_t heir = 0;

		if (find_heir(dictionary, unnamed->ids[(order[i] - unnamed->values) / NR_COLUMNS],
			      &heir, err))
			return -err->code;
		order[i][HEIR] = heir;
	}
	return 0;
}

static int spare_stacks(struct sums *unnamed, struct dictionary *dictionary,
			const struct sums *paths, struct error *err)
{
	autobuf struct buf steps = { 0 };
	size_t length;

	for (size_t row = 0; row < paths->count; row++) {
		steps.size = 0;
		if (dictionary__path(dictionary, paths->ids[row], &steps, &length, err))
			return -err->code;
		for (size_t i = 0; i < length; i++) {
			uint64_t *columns = sums__row(unnamed, ((uint32_t *)steps.data)[i]);

			if (!columns)
				return error__oom(err);
			columns[HEIR] = 0;
		}
	}
	return 0;
}

static int bequeath(struct sums *unnamed, struct sums *table)
{
	autosums struct sums old = TAKE(*table, (struct sums){ .width = table->width });

	for (size_t row = 0; row < old.count; row++) {
		const uint64_t *columns = sums__row(unnamed, old.ids[row]);

		if (!columns ||
		    sums__add(table, columns[HEIR] ?: old.ids[row], sums__at(&old, row)))
			return -ENOMEM;
	}
	return 0;
}

int summary__thin_unnamed(struct summary *summary, struct dictionary *dictionary, size_t limit,
			  struct error *err)
{
	autosums struct sums unnamed = { .width = NR_COLUMNS };
	int ret = weigh(&unnamed, summary, dictionary, err);

	if (ret || unnamed.count <= limit)
		return ret;
	ret = choose_heirs(&unnamed, dictionary, limit, err);
	FOR_EACH_BLOCK(block, summary)
		ret = ret ?: spare_stacks(&unnamed, dictionary, &block->tables[TABLE_STACKS], err);
	FOR_EACH_BLOCK(block, summary)
		if (!ret && (bequeath(&unnamed, &block->tables[TABLE_OWN]) ||
			     bequeath(&unnamed, &block->tables[TABLE_CALLERS])))
			ret = error__oom(err);
	return ret;
}
