// SPDX-License-Identifier: GPL-2.0-only
/*
 * Circular binary segmentation: find the run of points that differs most from the rest, by the
 * likelihood ratio of counts, cut there if noise cannot explain it, and go on in each part. A run
 * may be one point, so a spike is found as a step is.
 */
#include "analyze/series/segments.h"

#include <math.h>
#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/compare.h"

#define FALSE_ALARMS 0.002
/* Runs overlap, so that a search is worth about this many independent tests for each point. */
#define TESTS_FOR_EACH_POINT 10
/* Of the square of a standard normal variable. */
#define MEDIAN_OF_SQUARE 0.455
#define FEWEST_FOR_DISPERSION 8
/* An estimate from n points is raised by this many n-ths, since it may well be too low. */
#define CAUTION 30.0
#define MAX_CUTS 256

struct cutter {
	const struct rate *rate;
	double *hits, *exposures; /* running sums, one more than there are points */
	double *scratch;
	double threshold;
	bool *cuts; /* before each point */
	size_t nr_cuts;
};

struct scored_run {
	size_t from, to;
	double score;
};

static double level_of(const struct cutter *cutter, size_t from, size_t to)
{
	return (cutter->hits[to] - cutter->hits[from]) /
	       (cutter->exposures[to] - cutter->exposures[from]);
}

static double variance_at(const struct cutter *cutter, double level)
{
	return cutter->rate->bounded ? level * (1 - level) : level;
}

static double term(double seen, double expected)
{
	return seen > 0 && expected > 0 ? 2 * seen * log(seen / expected) : 0;
}

static double deviance(const struct cutter *cutter, double hits, double exposure, double level)
{
	return term(hits, exposure * level) +
	       (cutter->rate->bounded ? term(exposure - hits, exposure * (1 - level)) : 0);
}

/* Makes a run the best if it differs more from the rest of the whole. */
static void try_run(const struct cutter *cutter, const struct scored_run *whole, size_t from,
		    size_t to, struct scored_run *best)
{
	double all_hits = cutter->hits[whole->to] - cutter->hits[whole->from];
	double all = cutter->exposures[whole->to] - cutter->exposures[whole->from];
	double hits = cutter->hits[to] - cutter->hits[from];
	double inside = cutter->exposures[to] - cutter->exposures[from];
	double level = all_hits / all, excess = hits - inside * level, score;

	/* The deviance is at most twice Pearson's statistic, which takes no logarithms. */
	if (to - from == whole->to - whole->from ||
	    2 * excess * excess * all <=
		    best->score * variance_at(cutter, level) * inside * (all - inside))
		return;
	score = deviance(cutter, hits, inside, level) +
		deviance(cutter, all_hits - hits, all - inside, level);
	if (score > best->score)
		*best = (struct scored_run){ from, to, score };
}

/* Tries lengths that grow by half, on a grid, and then moves each end of the best. */
static struct scored_run find_run(const struct cutter *cutter, const struct scored_run *whole,
				  double least)
{
	struct scored_run best = { .score = least / 2 }, last = { 0 };

	for (size_t at = whole->from + 1; at < whole->to; at++)
		try_run(cutter, whole, at, whole->to, &best);
	for (size_t length = 1; length < whole->to - whole->from; length += MAX(length / 2, 1))
		for (size_t at = whole->from; at + length <= whole->to; at += MAX(length / 4, 1))
			try_run(cutter, whole, at, at + length, &best);
	while (best.to && best.score > last.score) {
		last = best;
		for (size_t from = whole->from; from < last.to; from++)
			try_run(cutter, whole, from, last.to, &best);
		for (size_t from = best.from, to = from + 1; to <= whole->to; to++)
			try_run(cutter, whole, from, to, &best);
	}
	return best;
}

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return COMPARE(a, b);
}

/* From the median difference between neighbours, which a few real changes do not move. */
static double find_dispersion(const struct cutter *cutter, const struct scored_run *run)
{
	const struct rate *rate = cutter->rate;
	size_t count = run->to - run->from - 1;
	double found;

	if (count + 1 < FEWEST_FOR_DISPERSION)
		return 0;
	for (size_t i = 0, at = run->from; i < count; i++, at++) {
		double step = level_of(cutter, at + 1, at + 2) - level_of(cutter, at, at + 1);
		double variance = variance_at(cutter, level_of(cutter, at, at + 2)) *
				  (1 / rate->exposures[at] + 1 / rate->exposures[at + 1]);

		cutter->scratch[i] = variance > 0 ? step * step / variance : 0;
	}
	qsort(cutter->scratch, count, sizeof(double), compare_numbers);
	found = cutter->scratch[(count - 1) / 2] / MEDIAN_OF_SQUARE;
	return found + MAX(found - rate->dispersion, 0) * CAUTION / (double)count;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_CUTS bounds it. */
static void cut(struct cutter *cutter, size_t from, size_t to, double dispersion)
{
	const struct scored_run whole = { from, to, 0 };
	struct scored_run best;

	if (to - from < 2 || cutter->nr_cuts >= MAX_CUTS)
		return;
	best = find_run(cutter, &whole, cutter->threshold * dispersion);
	if (best.score < cutter->threshold * dispersion)
		return;
	dispersion = fmax(dispersion, find_dispersion(cutter, &whole));
	if (best.score < cutter->threshold * dispersion)
		return;
	cutter->cuts[best.from] = cutter->cuts[best.to] = true;
	cutter->nr_cuts++;
	cut(cutter, from, best.from, dispersion);
	cut(cutter, best.from, best.to, dispersion);
	cut(cutter, best.to, to, dispersion);
}

/* If a change lasts, its run's second end falls by chance, maybe where nothing happened. */
static void join_alike(const struct cutter *cutter, struct segments *segments)
{
	const struct rate *rate = cutter->rate;
	struct segment *items = segments->items;
	double least;

	if (segments->count < 2)
		return;
	least = cutter->threshold / 2 *
		fmax(rate->dispersion,
		     find_dispersion(cutter, &(struct scored_run){ .to = rate->count }));
	while (segments->count > 1) {
		double lowest = least;
		size_t weakest = 0;

		for (size_t i = 1; i < segments->count; i++) {
			const struct scored_run both = { items[i - 1].from, items[i].to, 0 };
			struct scored_run cut = { 0 };

			try_run(cutter, &both, items[i].from, items[i].to, &cut);
			weakest = cut.score < lowest ? i : weakest;
			lowest = fmin(lowest, cut.score);
		}
		if (!weakest)
			return;
		items[weakest - 1].to = items[weakest].to;
		items[weakest - 1].level =
			level_of(cutter, items[weakest - 1].from, items[weakest].to);
		memmove(&items[weakest], &items[weakest + 1],
			(--segments->count - weakest) * sizeof(*items));
	}
}

/* A change seldom begins with a slot. One point between two levels goes with the nearer one. */
static void absorb_transitions(struct segments *segments)
{
	struct segment *items = segments->items;
	size_t kept = 1;

	for (size_t i = 1; i < segments->count; i++) {
		struct segment *last = &items[kept - 1], *next = &items[i + 1];
		double level = items[i].level;

		if (i + 1 == segments->count || items[i].to - items[i].from > 1 ||
		    (level - last->level) * (next->level - level) <= 0)
			items[kept++] = items[i];
		else if (fabs(level - last->level) < fabs(next->level - level))
			last->to++;
		else
			next->from--;
	}
	segments->count = kept;
}

int segments__find(struct segments *segments, const struct rate *rate, size_t nr_rates)
{
	size_t count = rate->count;
	autofree double *sums = calloc(3 * (count + 1), sizeof(*sums));
	autofree bool *cuts = calloc(count + 1, sizeof(*cuts));
	double tests = (double)nr_rates * (double)count * TESTS_FOR_EACH_POINT;
	struct cutter cutter = { .rate = rate, .hits = sums, .cuts = cuts };

	if (!sums || !cuts)
		return -ENOMEM;
	if (!count)
		return 0;
	cutter.exposures = sums + count + 1;
	cutter.scratch = cutter.exposures + count + 1;
	cutter.threshold = 2 * log(tests / FALSE_ALARMS);
	for (size_t i = 0; i < count; i++) {
		cutter.hits[i + 1] = cutter.hits[i] + rate->hits[i];
		cutter.exposures[i + 1] = cutter.exposures[i] + rate->exposures[i];
	}
	cut(&cutter, 0, count, rate->dispersion);

	for (size_t from = 0, to = 1; to <= count; to++) {
		struct segment *added;

		if (to < count && !cuts[to])
			continue;
		added = ARRAY_APPEND(segments->items, segments->count);
		if (!added)
			return -ENOMEM;
		*added = (struct segment){ from, to, level_of(&cutter, from, to) };
		from = to;
	}
	join_alike(&cutter, segments);
	absorb_transitions(segments);
	return 0;
}
