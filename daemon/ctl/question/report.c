// SPDX-License-Identifier: GPL-2.0-only
/* What was hot, with a column for each member; or what one function calls, or is called by. */
#include <inttypes.h>

#include "analyze/profile/ratios.h"
#include "base/text.h"
#include "ctl/question/overview.h"
#include "ctl/question/question.h"
#include "ctl/question/table.h"

#define MAX_NAMES_OFFERED 12

struct report {
	const struct question *question;
	const struct breakdown_options *by;
	const struct profile *profile;
	const struct breakdown *breakdown;
	size_t nr_shown;
};

static double focus_share(const struct report *report, const struct breakdown_row *row)
{
	return share_of(row__weight(row, 0, 0), row__weight(&report->breakdown->total, 0, 0));
}

static void add_row(const struct report *report, struct table *table,
		    const struct breakdown_row *row)
{
	const struct profile *profile = report->profile;
	const struct profile_ratio *ratios = profile->ratios;

	table__share(table, "share", share_of(row__weight(row, 0, 0), profile->members[0].total),
		     false);
	if (report->by->focus)
		table__share(table, "of-it", focus_share(report, row), false);
	/* The events behind metrics would push the names off the screen. */
	for (size_t i = 0; i < profile->nr_members; i++)
		if (!i || !profile->members[i].in_metric || table->csv ||
		    report->question->query.filter.events.count)
			table__weight(table, "", &profile->members[i], row__weight(row, 0, i));
	for (size_t i = 0; i < profile->nr_ratios; i++)
		table__ratio(table, ratios[i].name, ratios[i].estimate,
			     ratio__of(&ratios[i], row->sums[0]));
	table__metrics(table, "", profile, breakdown__profile_flags(report->by),
		       row__portion(row, 0, profile));
	table__add(table, CELL_NUMBER, "samples", "%" PRIu64, row__samples(row, 0));
	table__names(table, report->by, row);
	table__end_row(table);
}

static int print_report(const struct report *report, struct error *err)
{
	const struct question *question = report->question;
	autotable struct table table = { .csv = question->csv };
	struct breakdown_row total = report->breakdown->total;
	size_t left = report->breakdown->nr_rows - report->nr_shown;

	add_row(report, &table, &total);
	for (size_t i = 0; i < report->nr_shown; i++)
		add_row(report, &table, &report->breakdown->rows[i]);
	total.names[report->by->nr_columns - 1] = "(total)";
	if (!table.csv)
		add_row(report, &table, &total);

	overview__introduce(table.csv, &question->query, report->profile);
	if (report->by->focus && !table.csv)
		printf("%s of %s\n", report->by->callees ? "Callees" : "Callers",
		       PRINTABLE(report->by->focus));
	if (table__print(&table, err))
		return -err->code;
	if (left && !question->limit)
		printf("%zu more rows; --limit 0 shows them all.\n", left);
	return 0;
}

static json_t *report_json(const struct report *report)
{
	autojson json_t *result = overview__json(report->profile), *rows = json_array();
	const struct breakdown_options *by = report->by;

	for (size_t i = 0; i < report->nr_shown; i++) {
		const struct breakdown_row *row = &report->breakdown->rows[i];
		json_t *object = row__names_json(by, row);

		json_object_update_new(object, row__figures_json(row, 0, report->profile));
		if (by->focus)
			json_object_set_new(object, "focus_share",
					    json_real(focus_share(report, row)));
		json_array_append_new(rows, object);
	}
	if (by->focus) {
		json_t *focus = json_pack("{s:o, s:s}", "function", json__text(by->focus), "rows",
					  by->callees ? "callees" : "callers");

		json_object_update_new(
			focus, row__figures_json(&report->breakdown->total, 0, report->profile));
		json_object_set_new(result, "focus", focus);
	}
	return json_object_set(result, "rows", rows) ? NULL : TAKE_PTR(result);
}

static int explain_no_focus(const struct profile *profile, const char *focus, struct error *err)
{
	autobuf struct buf text = { 0 };
	struct strings alike = { 0 };

	for (size_t i = 0; i < profile->nr_frames && alike.count < MAX_NAMES_OFFERED; i++)
		if (strcasestr(profile->frames[i].function, focus))
			strings__add(&alike, profile->frames[i].function);
	error__set(err, ENODATA, "no sample has the function '%s' on its stack", focus);
	if (alike.count)
		error__cure(err, "These are like it: %s", strings__join(&alike, &text));
	else
		error__cure(err, "'report --children' lists the functions. A glob such as "
				 "'parse_*' works too.");
	strings__release(&alike);
	return -ENODATA;
}

static bool has_stacks(const struct profile *profile)
{
	for (size_t i = 0; i < profile->nr_stacks; i++)
		if (profile->stacks[i].depth > 1)
			return true;
	return !profile->nr_stacks;
}

int report__reply(const struct question *question, const struct profile *profile, json_t **json,
		  struct error *err)
{
	const struct breakdown_options *by = &question->by;
	autobreakdown struct breakdown breakdown = { 0 };
	struct report report = { question, by, profile, &breakdown, 0 };

	if (by->focus && !has_stacks(profile)) {
		error__set(err, ENODATA,
			   "these samples have no stacks, so who called whom is not known");
		return error__cure(err, "Record with --call-graph auto, or with -g.");
	}
	if (breakdown__build(&breakdown, by, &profile, 1))
		return error__oom(err);
	if (by->focus && profile->nr_stacks && !breakdown.nr_rows)
		return explain_no_focus(profile, by->focus, err);
	for (size_t i = 0; i < breakdown.nr_rows; i++)
		breakdown.rows[i].rank = (double)row__weight(&breakdown.rows[i], 0, 0);
	breakdown__sort(&breakdown);
	report.nr_shown = question__rows(question, json, breakdown.nr_rows);
	return json ? question__give_json(json, report_json(&report), err) :
		      print_report(&report, err);
}

static int answer(const struct question *question, json_t **json, struct error *err)
{
	CLEANUP(profile__free) struct profile *profile = NULL;
	int ret = question__profile(&question->query, breakdown__profile_flags(&question->by),
				    &profile, err);

	return ret ?: report__reply(question, profile, json, err);
}

const struct question_type report_question = {
	.options = { table_options, calls_options, csv_options, filter_options },
	.answer = answer,
};
