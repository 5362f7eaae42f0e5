// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/spread.h"

#include "base/cleanup.h"
#include "base/compare.h"

static int compare(const void *left, const void *right)
{
	const struct spread *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->event != b->event ? a->event - b->event : COMPARE(a->tid, b->tid);
}

void spreads__sort(struct spreads *spreads)
{
	if (spreads->count)
		qsort(spreads->items, spreads->count, sizeof(*spreads->items), compare);
}

const struct spread *spreads__find(const struct spreads *spreads, uint64_t time, int event,
				   int32_t tid)
{
	struct spread key = { .time = time, .event = event, .tid = tid };

	return spreads->count ?
		       bsearch(&key, spreads->items, spreads->count, sizeof(key), compare) :
		       NULL;
}

void spreads__release(struct spreads *spreads)
{
	while (spreads->count)
		free(spreads->items[--spreads->count].holes);
	free(TAKE_PTR(spreads->items));
}

struct range spread__extent(const struct spread *spread)
{
	struct range extent = { spread->wall, spread->wall + 1 };

	for (size_t i = 0; i < spread->nr_holes; i++)
		extent = range__hull(extent, spread->holes[i].when);
	return extent;
}

/* From 0 to 1. */
static double share_before(const struct spread *spread, uint64_t moment)
{
	double share = 0, kept = 1;

	for (size_t i = 0; i < spread->nr_holes; i++) {
		const struct hole *hole = &spread->holes[i];
		struct range past = { hole->when.since, MIN(hole->when.until, moment) };

		share += hole->share *
			 ((double)range__length(&past) / (double)range__length(&hole->when));
		kept -= hole->share;
	}
	if (moment >= spread__extent(spread).until)
		return 1;
	return MIN(moment > spread->wall ? share + MAX(kept, 0) : share, 1);
}

static uint64_t count_before(const struct spread *spread, uint64_t count, uint64_t moment)
{
	double part = (double)count * share_before(spread, moment) + 0.5;

	return part >= (double)count ? count : (uint64_t)part;
}

uint64_t spread__part(const struct spread *spread, uint64_t count, const struct range *range)
{
	uint64_t before = count_before(spread, count, range->since);

	return MAX(count_before(spread, count, range->until), before) - before;
}

bool spread__touches(const struct spread *spread, const struct range *range)
{
	return share_before(spread, range->until) > share_before(spread, range->since);
}
