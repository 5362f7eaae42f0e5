// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/losses.h"

#include "analyze/query/holes.h"
#include "analyze/query/machine.h"

#define RECORDS_BETWEEN_REPORTS 4096
#define DOING "Looking for losses"

struct survey {
	const struct query *query;
	struct hole_finder *finders; /* one for each event */
	size_t nr_finders;
	uint64_t began;
	struct machine machine; /* for the counters of the file in hand */
	bool by_cpu;
};

/* Damage ends the reading of a file here without a word, since the replay will meet it too. */
static bool has_loss(const struct chosen_file *file, struct sample_totals *skimmed)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct record record;
	struct error ignored;

	if (chosen_file__open(file, 0, &reader, &ignored))
		return false;
	while (reader__next(reader, &record, &ignored) > 0) {
		if (losses__is_loss(file, &record))
			return true;
		if (record.type == PERF_RECORD_SAMPLE)
			reader__skim(reader, &record, skimmed);
	}
	return false;
}

static void start_afresh(struct survey *survey)
{
	while (survey->nr_finders)
		hole_finder__release(&survey->finders[--survey->nr_finders]);
	free(TAKE_PTR(survey->finders));
	survey->began = 0;
}

static struct hole_finder *finder_of(struct survey *survey, int event)
{
	while (survey->nr_finders <= (size_t)event) {
		struct hole_finder *finder = ARRAY_APPEND(survey->finders, survey->nr_finders);

		if (!finder)
			return NULL;
		finder->event = survey->nr_finders - 1;
		finder->began = survey->began;
	}
	return &survey->finders[event];
}

/* How far the counter that took a sample has run since its last one. */
static int measure(struct survey *survey, const struct sample *sample, struct seen_sample *seen)
{
	struct sample_value own = sample__value(sample, 0);
	struct counter *sum;

	for (size_t i = 1; i < sample->nr_values && own.id != sample->id; i++)
		if (sample__value(sample, i).id == sample->id)
			own = sample__value(sample, i);
	sum = machine__counter(&survey->machine, own.id);
	if (!sum)
		return -ENOMEM;
	if (sample->period && own.value > sum->value)
		seen->excess = (double)(own.value - sum->value) / (double)sample->period - 1;
	if (sample->time_enabled > sum->enabled && !survey->by_cpu)
		seen->enabled = sample->time_enabled - sum->enabled;
	sum->value = own.value;
	sum->enabled = sample->time_enabled;
	return 0;
}

static int take_record(struct survey *survey, struct chosen_file *file, const struct header *header,
		       const struct record *record)
{
	struct place place = { record->time, file->wall_offset, &file->spreads };
	struct hole_finder *finder = finder_of(survey, MAX(record->event, 0));
	bool fresh = record->time > file->seen_until;
	struct record_fields fields;
	struct sample sample;
	struct error ignored;
	int ret = 0;

	if (!finder)
		return -ENOMEM;
	if (record->type == PERF_RECORD_SAMPLE) {
		struct seen_sample seen = { .place = place, .enabled = UINT64_MAX };

		if (record->event < 0 || sample__decode(header, record, &sample, &ignored))
			return 0;
		survey->by_cpu = !attr__follows_tasks(&header->events[record->event].attr);
		seen.tid = sample.tid;
		seen.lane = survey->by_cpu ? sample.cpu : sample.tid;
		if (sample.nr_values && sample.read_format & PERF_FORMAT_ID &&
		    !header->events[record->event].attr.inherit)
			ret = measure(survey, &sample, &seen);
		return ret || !fresh ? ret : hole_finder__sample(finder, &seen);
	}
	if (!fresh || (record->type != PERF_RECORD_EXIT && !losses__is_loss(file, record)) ||
	    record__decode(record, &fields, &ignored))
		return 0;
	if (record->type != PERF_RECORD_EXIT)
		return fields.lost ? hole_finder__loss(finder, &place, fields.lost) : 0;
	for (size_t i = 0; !ret && !survey->by_cpu && i < survey->nr_finders; i++)
		ret = hole_finder__exit(&survey->finders[i], fields.tid, record->time);
	return ret;
}

static int survey_file(struct survey *survey, struct chosen_file *file, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct record record;
	struct error ignored;
	int ret = 0;

	if (chosen_file__open(file, file->sorted ? 0 : READER_TIME_ORDER, &reader, &ignored))
		return 0;
	for (uint64_t count = 1; !ret && reader__next(reader, &record, &ignored) > 0; count++) {
		if (!record.time)
			continue;
		if (record.time > file->part_until)
			break;
		if (!survey->began && file->sorted && range__length(&file->span))
			survey->began = MIN(file->span.since - file->wall_offset, record.time);
		survey->began = survey->began ?: record.time;

		if (take_record(survey, file, reader__header(reader), &record))
			ret = error__oom(err);
		else if (count % RECORDS_BETWEEN_REPORTS == 0)
			ret = observer__progress(&survey->query->observer, DOING, 0, 0, err);
	}
	machine__release(&survey->machine);
	return ret;
}

static bool follows(const struct chosen_file *file)
{
	return file->follows_on && file[-1].series == file->series;
}

static bool is_within(const struct chosen_file *file, const struct range *range)
{
	return file->ended && range->since <= file->span.since && file->span.until <= range->until;
}

/* With no slots, the time of a loss matters only if a part of it may lie outside the range. */
static bool needs_times(const struct chosen_file *file, const struct chosen_file *end,
			const struct query *query)
{
	return query->step || !is_within(file, &query->range) ||
	       (file->follows_on && !is_within(file - 1, &query->range)) ||
	       (file + 1 < end && follows(file + 1) && !is_within(file + 1, &query->range));
}

int losses__spread(struct chosen_file *files, size_t count, const struct query *query,
		   struct error *err)
{
	autofree struct sample_totals *skimmed = calloc(1, sizeof(*skimmed));
	autofree bool *lossy = calloc(count + 1, sizeof(*lossy));
	struct survey survey = { .query = query };
	int ret = 0;

	if (!skimmed || !lossy)
		return error__oom(err);
	for (size_t i = 0; !ret && i < count; i++) {
		lossy[i] = !files[i].lossless && needs_times(&files[i], files + count, query) &&
			   (files[i].ended || has_loss(&files[i], skimmed));
		ret = observer__progress(&query->observer, DOING, i, count, err);
	}
	/* A hole may begin in the file before, and its counts may turn up in the file after. */
	for (size_t i = 0; !ret && i < count; i++) {
		bool joined = i && follows(&files[i]);
		bool needed = lossy[i] || (joined && lossy[i - 1]) ||
			      (lossy[i + 1] && follows(&files[i + 1]));

		if (!joined || !needed)
			start_afresh(&survey);
		if (needed)
			ret = survey_file(&survey, &files[i], err);
	}
	start_afresh(&survey);
	for (size_t i = 0; i < count; i++)
		spreads__sort(&files[i].spreads);
	return ret;
}
