// SPDX-License-Identifier: GPL-2.0-only
/* Each row of a report over time. */
#include <inttypes.h>

#include "base/clock.h"
#include "ctl/question/chart.h"
#include "ctl/question/overview.h"
#include "ctl/question/question.h"
#include "ctl/question/table.h"

#define ROWS_AS_TEXT 10
#define ROWS_AS_DATA 50

struct timeline_answer {
	const struct question *question;
	struct series series;
	/* All that has no row of its own, if the rows add up to the whole and there is any. */
	struct breakdown_row other;
	uint64_t *other_sums;
	struct chart_line *lines; /* the rows, and then that */
	size_t nr_lines;
};

static uint64_t choose_step(struct range range)
{
	return series__round_step(range, CHART_WIDTH);
}

static int list_lines(struct timeline_answer *answer)
{
	const struct breakdown_options *by = &answer->question->by;
	const struct series *series = &answer->series;
	size_t width = profile__nr_columns(series->profile);
	uint64_t *whole;

	answer->lines = calloc(series->nr_rows + 1, sizeof(*answer->lines));
	if (!answer->lines)
		return -ENOMEM;
	for (size_t i = 0; i < series->nr_rows; i++)
		answer->lines[answer->nr_lines++] =
			(struct chart_line){ &series->breakdown.rows[i],
					     series__sums(series, i, 0) };
	if (series->nr_rows == series->breakdown.nr_rows || by->children)
		return 0;
	answer->other_sums = calloc((series->nr_slots + 1) * width, sizeof(uint64_t));
	if (!answer->other_sums)
		return -ENOMEM;
	answer->other.split = breakdown__profile_flags(by);
	answer->other.sums[0] = whole = answer->other_sums + series->nr_slots * width;
	for (size_t i = 0; i < by->nr_columns; i++)
		answer->other.names[i] = OTHER_NAME;
	for (size_t at = 0; at < series->nr_slots * width; at++) {
		answer->other_sums[at] = series->totals[at];
		for (size_t row = 0; row < series->nr_rows; row++)
			answer->other_sums[at] -= series__sums(series, row, 0)[at];
	}
	for (size_t column = 0; column < width; column++) {
		whole[column] = series->breakdown.total.sums[0][column];
		for (size_t row = 0; row < series->nr_rows; row++)
			whole[column] -= series->breakdown.rows[row].sums[0][column];
	}
	answer->lines[answer->nr_lines++] =
		(struct chart_line){ &answer->other, answer->other_sums };
	return 0;
}

/* One of each slot's numbers, which lie so many apart. */
static json_t *counts_json(const uint64_t *first, size_t stride, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_integer((json_int_t)first[i * stride]));
	return array;
}

/* What metrics__json() gives for each slot, with an array in place of each value. */
static json_t *metric_arrays_json(const struct series *series, const uint64_t *sums,
				  unsigned int split)
{
	const struct profile *profile = series->profile;
	json_t *arrays = profile->nr_metrics ? json_object() : NULL;
	json_t *bounds = profile__has_bounds(profile) ? json_array() : NULL;

	for (size_t slot = 0; arrays && slot < series->nr_slots; slot++) {
		autojson json_t *figures =
			metrics__json(profile, series__portion(series, sums, split, slot));
		const char *name;
		json_t *value;

		json_object_foreach(json_object_get(figures, "metrics"), name, value) {
			if (!slot)
				json_object_set_new(arrays, name, json_array());
			json_array_append(json_object_get(arrays, name), value);
		}
		json_array_append(bounds, json_object_get(figures, "bound"));
	}
	return json_pack("{s:o*, s:o*}", "metrics", arrays, "bound", bounds);
}

/* "values" are of the first member, and "members" has the others'. */
static json_t *sums_json(const struct series *series, const uint64_t *sums, unsigned int split)
{
	const struct profile *profile = series->profile;
	size_t width = profile__nr_columns(profile), count = series->nr_slots;
	json_t *members = json_object(), *object = metric_arrays_json(series, sums, split);

	for (size_t i = 1; i < profile->nr_members; i++) {
		autojson json_t *name = json__text(profile->members[i].name);

		json_object_set_new(members, json_string_value(name),
				    counts_json(sums + 1 + i, width, count));
	}
	json_object_update_new(
		object, json_pack("{s:o, s:o, s:o}", "values", counts_json(sums + 1, width, count),
				  "samples", counts_json(sums, width, count), "members", members));
	return object;
}

static json_t *line_json(const struct timeline_answer *answer, const struct chart_line *line)
{
	const struct series *series = &answer->series;
	json_t *object = row__names_json(&answer->question->by, line->row), *shares = json_array();
	size_t width = profile__nr_columns(series->profile);
	uint64_t total = row__weight(line->row, 0, 0);

	for (size_t slot = 0; slot < series->nr_slots; slot++)
		json_array_append_new(shares, json_real(share_of(line->sums[slot * width + 1],
								 series__totals(series, slot)[1])));
	json_object_update_new(object,
			       json_pack("{s:I, s:f, s:o}", "total", (json_int_t)total, "share",
					 share_of(total, series->profile->members[0].total),
					 "shares", shares));
	json_object_update_new(object, sums_json(series, line->sums, line->row->split));
	return object;
}

static json_t *answer_json(const struct timeline_answer *answer)
{
	const struct series *series = &answer->series;
	json_t *result = overview__json(series->profile),
	       *totals = sums_json(series, series->totals, 0);
	json_t *times = json_array(), *recorded = json_array(), *lines = json_array();

	for (size_t slot = 0; slot < series->nr_slots; slot++) {
		json_array_append_new(
			times, time__json(series->profile, series->start + slot * series->step));
		json_array_append_new(recorded, json_real((double)series->recorded[slot] / SEC));
	}
	for (size_t line = 0; line < answer->nr_lines; line++)
		json_array_append_new(lines, line_json(answer, &answer->lines[line]));
	json_object_set_new(totals, "lost", counts_json(series->lost, 1, series->nr_slots));
	json_object_set_new(totals, "recorded_seconds", recorded);
	json_object_update_new(result, json_pack("{s:o, s:f, s:o, s:o, s:o}", "event",
						 json__text(series->profile->members[0].name),
						 "step", (double)series->step / SEC, "times", times,
						 "totals", totals, "series", lines));
	return result;
}

static void add_row(const struct timeline_answer *answer, struct table *table, size_t slot,
		    const struct breakdown_row *row, const uint64_t *sums)
{
	const struct series *series = &answer->series;
	const struct profile *profile = series->profile;
	unsigned int split = breakdown__profile_flags(&answer->question->by);

	table__time(table, "time", profile, series->start + slot * series->step);
	table__share(table, "share", share_of(sums[1], series__totals(series, slot)[1]), false);
	for (size_t i = 0; i < profile->nr_members; i++)
		table__weight(table, "", &profile->members[i], sums[1 + i]);
	table__metrics(table, "", profile, split,
		       (struct portion){ sums, split, series->recorded[slot] });
	table__add(table, CELL_NUMBER, "samples", "%" PRIu64, sums[0]);
	table__names(table, &answer->question->by, row);
	table__end_row(table);
}

/* A line for each slot and row that has anything, as a pivot table wants them. */
static int print_csv(const struct timeline_answer *answer, struct error *err)
{
	const struct series *series = &answer->series;
	const struct profile *profile = series->profile;
	autotable struct table table = { .csv = true };

	add_row(answer, &table, 0, &series->breakdown.total, series->totals);
	for (size_t slot = 0; slot < series->nr_slots; slot++) {
		for (size_t line = 0; line < answer->nr_lines; line++) {
			const uint64_t *sums =
				answer->lines[line].sums + slot * profile__nr_columns(profile);
			uint64_t any = 0;

			for (size_t i = 0; i <= profile->nr_members; i++)
				any |= sums[i];
			if (any)
				add_row(answer, &table, slot, answer->lines[line].row, sums);
		}
	}
	return table__print(&table, err);
}

static int give(struct timeline_answer *answer, json_t **json, struct error *err)
{
	const struct question *question = answer->question;
	const struct series *series = &answer->series;

	if (list_lines(answer))
		return error__oom(err);
	if (series->nr_rows == MAX_SERIES_CELLS / series->nr_slots)
		observer__notice(&question->query.observer,
				 "only the first %zu rows fit in %zu slots", series->nr_rows,
				 series->nr_slots);
	if (json)
		return question__give_json(json, answer_json(answer), err);
	overview__introduce(question->csv, &question->query, series->profile);
	if (question->csv)
		return print_csv(answer, err);
	chart__print(series, &question->by, answer->lines, answer->nr_lines);
	return 0;
}

static int answer(const struct question *question, json_t **json, struct error *err)
{
	size_t rows = question->limit ?: json || question->csv ? ROWS_AS_DATA : ROWS_AS_TEXT;
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct timeline_answer timeline = { .question = question };
	struct query query = question->query;
	int ret;

	query.max_functions = rows == SIZE_MAX ? 0 : MAX(2 * rows, ROWS_AS_DATA);
	ret = question__stepped_profile(&query, choose_step,
					breakdown__profile_flags(&question->by), &profile, err);
	if (!ret)
		ret = series__build(&timeline.series, profile,
				    &(struct series_options){ &question->by, .most_rows = rows },
				    err);
	ret = ret ?: give(&timeline, json, err);
	series__release(&timeline.series);
	free(timeline.other_sums);
	free(timeline.lines);
	return ret;
}

const struct question_type timeline_question = {
	.options = { timeline_options, table_options, csv_options, filter_options },
	.answer = answer,
};
