// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/series/changes.h"

#include <math.h>

#include "analyze/profile/levels.h"
#include "analyze/series/segments.h"
#include "base/compare.h"

/* By default a share must move by a point, or by a tenth of one if it doubles or halves. */
#define LEAST_SIZE 0.01
#define LEAST_SIZE_IF_DOUBLED 0.001
#define LEAST_RATIO_MOVE 0.1
/* One sample may weigh as much as hundreds, so a share needs some, and a ratio on both sides. */
#define FEWEST_SAMPLES 10
#define FEWEST_SAMPLES_FOR_RATIO 30
/* A level that comes back to within this much of a change ends it, and is not one itself. */
#define RETURN 0.25
#define MAX_CAUSES 64
/* A level must move by so many standard deviations of its sampling. */
#define LEVEL_DEVIATIONS 4
#define MIB 1048576.0

struct finder {
	const struct series *series;
	struct changes *changes;
	double least;
	size_t nr_rates;

	/* Of the rate in hand, which leaves out the slots that say nothing of it. */
	size_t row;
	const struct profile_ratio *ratio;
	const struct profile_metric *metric; /* whose ratio that is, or NULL */
	uint64_t *sums;			     /* room for a stretch's */
	double *hits, *exposures;
	size_t *slots;
};

struct stretch {
	uint64_t samples;
	double share, ratio;
};

/* Those that stand behind the share; or behind the ratio, of whichever member has fewer. */
static uint64_t samples_in(const struct finder *finder, const uint64_t *sums)
{
	const struct profile_ratio *ratio = finder->ratio;

	return ratio ? MIN(sums[ratio->over.samples], sums[ratio->under.samples]) :
		       sums[finder->series->profile->weight_samples];
}

static struct stretch stretch_of(const struct finder *finder, const struct segment *segment)
{
	const struct series *series = finder->series;
	struct portion portion = { finder->sums, series->breakdown.rows[finder->row].split, 0 };
	size_t width = profile__nr_columns(series->profile);
	uint64_t samples = 0, total = 0;

	memset(finder->sums, 0, width * sizeof(*finder->sums));
	for (size_t i = segment->from; i < segment->to; i++) {
		const uint64_t *sums = series__sums(series, finder->row, finder->slots[i]);

		for (size_t column = 0; column < (finder->metric ? width : 2); column++)
			finder->sums[column] += sums[column];
		samples += samples_in(finder, sums);
		total += series__totals(series, finder->slots[i])[1];
		portion.time += series->recorded[finder->slots[i]];
	}
	if (!finder->ratio)
		return (struct stretch){ samples, segment->level, 0 };
	return (struct stretch){ samples, share_of(finder->sums[1], total),
				 finder->metric ? metric__of(finder->metric, portion) :
						  finder->ratio->scale * segment->level };
}

/* Fills in all but the time, and says whether the change is worth telling. */
static bool measure(const struct finder *finder, const struct segment *old,
		    const struct segment *new, struct change *change)
{
	struct stretch before = stretch_of(finder, old), after = stretch_of(finder, new);
	double move = fabs(new->level - old->level) / MAX(new->level, old->level);

	*change = (struct change){ .row = &finder->series->breakdown.rows[finder->row],
				   .before = before.share,
				   .after = after.share,
				   .size = move * MAX(before.share, after.share) };
	if (finder->ratio) {
		change->ratio = finder->ratio->name;
		change->ratio_before = before.ratio;
		change->ratio_after = after.ratio;
		/* A ratio's change stands for no more than the row had on both sides. */
		change->size = move * MIN(before.share, after.share);
		if (move < LEAST_RATIO_MOVE || isnan(before.ratio + after.ratio) ||
		    MIN(before.samples, after.samples) < FEWEST_SAMPLES_FOR_RATIO)
			return false;
	}
	if ((after.share > before.share ? after.samples : before.samples) < FEWEST_SAMPLES)
		return false;
	return change->size >= (finder->least ?: move >= 0.5 ? LEAST_SIZE_IF_DOUBLED : LEAST_SIZE);
}

static int tell(struct finder *finder, const struct segments *segments)
{
	const struct series *series = finder->series;
	const struct segment *level = segments->items, *end = level + segments->count;
	const struct segment *left = NULL; /* by the last change, unless that has ended */
	struct change *open = NULL;

	for (const struct segment *next = level + 1; next < end; next++) {
		uint64_t since = series__moment(series, finder->slots[next->from]);
		struct change change;

		if (!measure(finder, level, next, &change))
			continue;
		if (open) {
			open->when.until =
				series__moment(series, finder->slots[next->from - 1] + 1);
			open->ongoing = false;
			open = NULL;
		}
		if (left &&
		    fabs(next->level - left->level) <= RETURN * fabs(level->level - left->level)) {
			left = NULL;
		} else {
			open = ARRAY_APPEND(finder->changes->items, finder->changes->count);
			if (!open)
				return -ENOMEM;
			*open = change;
			open->when = (struct range){ since, series->profile->range.until };
			open->ongoing = true;
			left = level;
		}
		level = next;
	}
	return 0;
}

/* A share counts as that part of its slot's samples, however much each of them weighs. */
static struct rate share_rate(struct finder *finder)
{
	const struct series *series = finder->series;
	struct rate rate = { finder->hits, finder->exposures, .bounded = true, .dispersion = 1 };

	for (size_t slot = 0; slot < series->nr_slots; slot++) {
		const uint64_t *totals = series__totals(series, slot);
		double samples = (double)samples_in(finder, totals);

		if (!samples_in(finder, totals) || !totals[1])
			continue;
		finder->exposures[rate.count] = samples;
		finder->hits[rate.count] =
			samples * share_of(series__sums(series, finder->row, slot)[1], totals[1]);
		finder->slots[rate.count++] = slot;
	}
	return rate;
}

/*
 * What one sample carries comes all at once, so that much counts as one hit. The member that is
 * divided by has samples of its own, which add their noise.
 */
static struct rate ratio_rate(struct finder *finder)
{
	const struct series *series = finder->series;
	const struct ratio_term *over = &finder->ratio->over, *under = &finder->ratio->under;
	const uint64_t *whole = series->breakdown.rows[finder->row].sums[0];
	double each = share_of(whole[over->weight], whole[over->samples]) +
		      share_of(whole[over->weight], whole[under->samples]);
	struct rate rate = { finder->hits, finder->exposures, .dispersion = 1 + each };

	for (size_t slot = 0; slot < series->nr_slots; slot++) {
		const uint64_t *sums = series__sums(series, finder->row, slot);

		if (!sums[under->weight])
			continue;
		finder->exposures[rate.count] = (double)sums[under->weight];
		finder->hits[rate.count] = (double)sums[over->weight];
		finder->slots[rate.count++] = slot;
	}
	return rate;
}

/* A metric counts as that many hits for each count of its base, with as much noise as it has. */
static struct rate metric_rate(struct finder *finder)
{
	const struct series *series = finder->series;
	const struct breakdown_row *row = &series->breakdown.rows[finder->row];
	size_t base = finder->ratio->under.weight;
	struct rate rate = { finder->hits, finder->exposures, .count = 0 };
	double error, whole = metric__estimate(finder->metric,
					       row__portion(row, 0, series->profile), &error);

	error = fmax(error, whole / 1000); /* counts that were only read have none */
	rate.dispersion = error * error * (double)row->sums[0][base] / fmax(whole, error);
	for (size_t slot = 0; rate.dispersion > 0 && slot < series->nr_slots; slot++) {
		struct portion portion = series__portion(
			series, series__sums(series, finder->row, 0), row->split, slot);
		double value = metric__estimate(finder->metric, portion, NULL);

		if (!portion.sums[base] || isnan(value))
			continue;
		finder->exposures[rate.count] = (double)portion.sums[base];
		finder->hits[rate.count] = fmax(value, 0) * (double)portion.sums[base];
		finder->slots[rate.count++] = slot;
	}
	return rate;
}

static int search(struct finder *finder, size_t row, const struct profile_ratio *ratio,
		  const struct profile_metric *metric)
{
	struct segments segments = { 0 };
	struct rate rate;
	int ret;

	finder->row = row;
	finder->ratio = ratio;
	finder->metric = metric;
	/* A member that was only read follows its leader, so its ratio moves with other code. */
	if (samples_in(finder, finder->series->breakdown.rows[row].sums[0]) < FEWEST_SAMPLES ||
	    (ratio && ratio->estimate) || (metric && metric->is_count))
		return 0;
	rate = metric ? metric_rate(finder) : ratio ? ratio_rate(finder) : share_rate(finder);
	ret = segments__find(&segments, &rate, finder->nr_rates);
	if (!ret && segments.count)
		ret = tell(finder, &segments);
	free(segments.items);
	return ret;
}

/* The size of a level's move between two slots, as a share of the highest total; or 0 if it is
 * noise. */
static double level_move(const struct finder *finder, size_t from, size_t to, double highest)
{
	const uint64_t *a = series__sums(finder->series, finder->row, from);
	const uint64_t *b = series__sums(finder->series, finder->row, to);
	double pages = fabs((double)samples_in(finder, a) - (double)samples_in(finder, b));
	double size = fabs((double)a[1] - (double)b[1]) / highest;

	return size >= (finder->least ?: LEAST_SIZE) &&
			       pages >=
				       LEVEL_DEVIATIONS * sqrt((double)MAX(samples_in(finder, a),
									   samples_in(finder, b))) ?
		       size :
		       0;
}

static int tell_move(struct finder *finder, size_t from, size_t to, double highest)
{
	const struct series *series = finder->series;
	uint64_t before = series__sums(series, finder->row, from)[1];
	uint64_t after = series__sums(series, finder->row, to)[1];
	struct change *change = ARRAY_APPEND(finder->changes->items, finder->changes->count);

	if (!change)
		return -ENOMEM;
	*change = (struct change){ &series->breakdown.rows[finder->row],
				   { series__moment(series, from + 1),
				     series__moment(series, to + 1) },
				   to + 1 == series->nr_slots,
				   share_of(before, series__totals(series, from)[1]),
				   share_of(after, series__totals(series, to)[1]),
				   "MiB",
				   (double)before / MIB,
				   (double)after / MIB,
				   level_move(finder, from, to, highest),
				   NULL };
	return 0;
}

/* A leak is a slope and no step, so a change runs from a low to the next high, or back. */
static int search_level(struct finder *finder, size_t row)
{
	const struct series *series = finder->series;
	size_t count = 0, *slots = finder->slots, start = 0, low = 0, high = 0;
	double *level = finder->hits, highest = 1;
	int direction = 0;

	finder->row = row;
	for (size_t slot = 0; slot < series->nr_slots; slot++) {
		highest = fmax(highest, (double)series__totals(series, slot)[1]);
		level[count] = (double)series__sums(series, row, slot)[1];
		slots[count] = slot;
		count += series->recorded[slot] > 0;
	}
	for (size_t i = 1; i <= count; i++) {
		/* A move ends where it first reaches its extreme, and the next begins where it
		 * leaves it. */
		size_t end = direction > 0 ? high : low, leaves;
		int turn = i == count ? -direction : 0;

		if (i < count) {
			low = level[i] < level[low] ? i : low;
			high = level[i] > level[high] ? i : high;
			if (direction <= 0 && level_move(finder, slots[low], slots[i], highest) > 0)
				turn = 1;
			else if (direction >= 0 &&
				 level_move(finder, slots[high], slots[i], highest) > 0)
				turn = -1;
		}
		if (!turn)
			continue;
		if (direction && tell_move(finder, slots[start], slots[end], highest))
			return -ENOMEM;
		leaves = turn > 0 ? low : high;
		for (start = i - 1; level[start] != level[leaves] && start > leaves;)
			start--;
		direction = turn;
		low = high = i;
	}
	return 0;
}

/* Of two that are as large, as when there are only two rows, the one that rose comes first. */
static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	long long x = llround(a->size * 1e9), y = llround(b->size * 1e9);
	int order = COMPARE(y, x);

	order = order ?: (b->after > b->before) - (a->after > a->before);
	order = order ?: COMPARE(a->when.since, b->when.since);
	order = order ?: COMPARE(a->row, b->row);
	return order ?: strcmp(a->ratio ?: "", b->ratio ?: "");
}

/* Shares add up to one, so when one grows all the others shrink in proportion. */
static bool only_follows(const struct change *change, const struct change *cause, uint64_t step)
{
	struct range shared = range__overlap(change->when, cause->when);
	struct range either = range__hull(change->when, cause->when);
	uint64_t apart = MAX(change->when.since, cause->when.since) - either.since;
	double expected;

	/* Where a small change begins is less sure than where a large one does. */
	if (change->ratio || cause->ratio || cause->follows || cause->before >= 1 ||
	    (apart > step && 4 * range__length(&shared) < 3 * range__length(&either)))
		return false;
	expected = change->before * (1 - cause->after) / (1 - cause->before);
	return fabs(change->after - expected) < change->size / 2;
}

int changes__find(struct changes *changes, const struct series *series, double least)
{
	autofree double *points = calloc(2 * series->nr_slots, sizeof(*points));
	autofree size_t *slots = calloc(series->nr_slots, sizeof(*slots));
	const struct profile *profile = series->profile;
	autofree uint64_t *sums = calloc(profile__nr_columns(profile), sizeof(*sums));
	size_t nr_rates = series->nr_rows * (1 + profile->nr_ratios + profile->nr_metrics);
	struct finder finder = { series,       changes,	       least,	      nr_rates,
				 .sums = sums, .hits = points, .slots = slots };

	if (!points || !slots || !sums)
		return -ENOMEM;
	finder.exposures = points + series->nr_slots;
	for (size_t row = 0; row < series->nr_rows; row++) {
		if (member__is_level(profile->members)) {
			if (search_level(&finder, row))
				return -ENOMEM;
			continue;
		}
		for (size_t i = 0; i <= profile->nr_ratios; i++)
			if (search(&finder, row, i ? &profile->ratios[i - 1] : NULL, NULL))
				return -ENOMEM;
		for (size_t i = 0; i < profile->nr_metrics; i++)
			if (search(&finder, row, &profile->metrics[i].ratio, &profile->metrics[i]))
				return -ENOMEM;
	}
	if (changes->count)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
	for (size_t i = 0; i < changes->count; i++)
		for (size_t cause = 0; !changes->items[i].follows && cause < MIN(i, MAX_CAUSES);
		     cause++)
			if (only_follows(&changes->items[i], &changes->items[cause], series->step))
				changes->items[i].follows = &changes->items[cause];
	return 0;
}
