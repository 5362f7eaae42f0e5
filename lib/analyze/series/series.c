// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/series/series.h"

#include "analyze/profile/levels.h"
#include "base/clock.h"
#include "base/units.h"

#define MINUTE (60 * SEC)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct filler {
	struct series *series;
	double *peaks;	/* for each row, the highest share that one of its stacks has of a slot */
	size_t *places; /* for each row as it was found, its place once sorted */
	size_t nr_peaks;
	uint64_t highest; /* of a level, which a row's peak is then a share of; else 0 */
};

size_t series__count_slots(struct range range, uint64_t step)
{
	return range__length(&range) ? (range.until - 1) / step - range.since / step + 1 : 0;
}

uint64_t series__round_step(struct range range, size_t most_slots)
{
	static const uint64_t steps[] = {
		MSEC,	     2 * MSEC,	 5 * MSEC,   10 * MSEC,	 20 * MSEC,  50 * MSEC,
		100 * MSEC,  200 * MSEC, 500 * MSEC, SEC,	 2 * SEC,    5 * SEC,
		10 * SEC,    30 * SEC,	 MINUTE,     2 * MINUTE, 5 * MINUTE, 10 * MINUTE,
		30 * MINUTE, HOUR,	 2 * HOUR,   3 * HOUR,	 6 * HOUR,   12 * HOUR,
		DAY,	     2 * DAY,	 7 * DAY,    30 * DAY,	 365 * DAY,
	};
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(steps) && series__count_slots(range, steps[i]) > most_slots)
		i++;
	return steps[i];
}

uint64_t series__moment(const struct series *series, size_t slot)
{
	const struct range *range = &series->profile->range;

	return MIN(MAX(series->start + slot * series->step, range->since), range->until);
}

static size_t slot_of(const struct series *series, uint64_t time)
{
	return MIN((MAX(time, series->start) - series->start) / series->step, series->nr_slots - 1);
}

static void add_totals(struct series *series)
{
	const struct profile *profile = series->profile;

	for (size_t i = 0; i < profile->nr_stacks; i++) {
		const struct profile_key *key = profile->stacks[i].key;

		if (!key->caller_only)
			profile__add_to_sums(profile, i,
					     series__totals(series, slot_of(series, key->slot)));
	}
	for (size_t i = 0; i < profile->nr_slots; i++)
		series->lost[slot_of(series, profile->slots[i].start)] +=
			profile->slots[i].quality.counts[QUALITY_LOST];
	for (size_t i = 0; i < profile->nr_covered; i++) {
		const struct range *covered = &profile->covered[i];

		for (size_t slot = slot_of(series, covered->since);
		     slot <= slot_of(series, covered->until - 1); slot++) {
			struct range part = range__overlap(
				*covered, (struct range){ series__moment(series, slot),
							  series__moment(series, slot + 1) });

			series->recorded[slot] += range__length(&part);
		}
	}
}

static int note_peak(void *context, size_t row, size_t stack)
{
	struct filler *filler = context;
	const struct series *series = filler->series;
	const struct profile *profile = series->profile;
	uint64_t total =
		series__totals(series, slot_of(series, profile->stacks[stack].key->slot))[1];
	uint64_t weight = profile->members[0].weights[stack];

	while (filler->nr_peaks <= row)
		if (!ARRAY_APPEND(filler->peaks, filler->nr_peaks))
			return -ENOMEM;
	if (weight <= total)
		filler->peaks[row] =
			MAX(filler->peaks[row], share_of(weight, filler->highest ?: total));
	return 0;
}

static int fill_cell(void *context, size_t row, size_t stack)
{
	const struct filler *filler = context;
	const struct series *series = filler->series;
	size_t slot = slot_of(series, series->profile->stacks[stack].key->slot);

	if (filler->places[row] < series->nr_rows)
		profile__add_to_sums(series->profile, stack,
				     series__sums(series, filler->places[row], slot));
	return 0;
}

static int rank_rows(struct filler *filler, const struct series_options *options)
{
	struct series *series = filler->series;
	struct breakdown *breakdown = &series->breakdown;
	int function = breakdown__column(options->by, "function");
	size_t nr_named = 0;

	for (size_t slot = 0; member__is_level(series->profile->members) && slot < series->nr_slots;
	     slot++)
		filler->highest = MAX(filler->highest, series__totals(series, slot)[1]);
	breakdown->added = options->by_peak || filler->highest ? note_peak : NULL;
	breakdown->context = filler;
	breakdown->joins_builds = options->joins_builds;
	if (breakdown__build(breakdown, options->by, &series->profile, 1))
		return -ENOMEM;
	for (size_t i = 0; i < breakdown->nr_rows; i++) {
		struct breakdown_row *row = &breakdown->rows[i];

		row->rank = share_of(row__weight(row, 0, 0),
				     filler->highest ?: series->profile->members[0].total);
		if (i < filler->nr_peaks)
			row->rank = MAX(row->rank, filler->peaks[i]);
		if (function >= 0 && !strcmp(row->names[function], OTHER_NAME))
			row->rank = -1;
		nr_named += row->rank >= 0;
	}
	breakdown__sort(breakdown);
	series->nr_rows =
		MIN(MIN(nr_named, options->most_rows), MAX_SERIES_CELLS / series->nr_slots);
	return 0;
}

/* Rows are found twice, so that only those that are kept take room for each slot. */
static int fill(struct filler *filler, const struct series_options *options)
{
	autobreakdown struct breakdown again = { .joins_builds = options->joins_builds,
						 .added = fill_cell,
						 .context = filler };
	struct series *series = filler->series;
	size_t row_size = series->nr_slots * profile__nr_columns(series->profile);

	series->totals = calloc(row_size, sizeof(uint64_t));
	series->recorded = calloc(series->nr_slots, sizeof(uint64_t));
	series->lost = calloc(series->nr_slots, sizeof(uint64_t));
	if (!series->totals || !series->recorded || !series->lost)
		return -ENOMEM;
	add_totals(series);
	if (rank_rows(filler, options))
		return -ENOMEM;
	series->sums = calloc(series->nr_rows * row_size + 1, sizeof(uint64_t));
	filler->places = calloc(series->breakdown.nr_rows + 1, sizeof(*filler->places));
	if (!series->sums || !filler->places)
		return -ENOMEM;
	for (size_t i = 0; i < series->breakdown.nr_rows; i++)
		filler->places[series->breakdown.rows[i].number] = i;
	return breakdown__build(&again, options->by, &series->profile, 1);
}

int series__build(struct series *series, const struct profile *profile,
		  const struct series_options *options, struct error *err)
{
	struct filler filler = { .series = series };
	int ret;

	series->profile = profile;
	series->step = profile->step;
	series->start = profile->range.since - profile->range.since % profile->step;
	series->nr_slots = series__count_slots(profile->range, profile->step);
	if (!series->nr_slots)
		return error__set(err, ENODATA, "these samples do not say when they were taken");
	if (series->nr_slots > MAX_SLOTS) {
		error__set(err, E2BIG, "%s in steps of %s is more than %d slots",
			   SPAN_TEXT(range__length(&profile->range)), SPAN_TEXT(profile->step),
			   MAX_SLOTS);
		return error__cure(err, "Give --step %s or more.",
				   SPAN_TEXT(series__round_step(profile->range, MAX_SLOTS)));
	}
	ret = fill(&filler, options);
	free(filler.peaks);
	free(filler.places);
	return ret ? error__oom(err) : 0;
}

void series__release(struct series *series)
{
	breakdown__release(&series->breakdown);
	free(TAKE_PTR(series->sums));
	free(TAKE_PTR(series->totals));
	free(TAKE_PTR(series->recorded));
	free(TAKE_PTR(series->lost));
}
