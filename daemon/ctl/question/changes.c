// SPDX-License-Identifier: GPL-2.0-only
/* When a function's share or ratio moved, and what was deployed just before. */
#include "analyze/series/changes.h"

#include "analyze/profile/levels.h"
#include "analyze/series/deploys.h"
#include "base/clock.h"
#include "base/units.h"
#include "ctl/question/overview.h"
#include "ctl/question/question.h"
#include "ctl/question/table.h"

#define MINUTE (60 * SEC)
/* Two days by the minute. */
#define MOST_SLOTS 2881
#define SLOTS_OF_A_SHORT_RANGE 120
#define SHORT_RANGE (10 * MINUTE)
#define MOST_FUNCTIONS 300
#define MOST_ROWS 1000
/* By then a victim's memory has left the level. */
#define KILL_SETTLES (3 * SEC)

struct changes_answer {
	const struct question *question;
	const struct profile *profile;
	struct series series;
	struct changes changes;
	struct deploys deploys;
	size_t nr_shown;
};

static void changes_answer__release(struct changes_answer *answer)
{
	deploys__release(&answer->deploys);
	free(answer->changes.items);
	series__release(&answer->series);
}

static uint64_t choose_step(struct range range)
{
	if (range__length(&range) < SHORT_RANGE)
		return MAX(series__round_step(range, SLOTS_OF_A_SHORT_RANGE), 100 * MSEC);
	return MAX(series__round_step(range, MOST_SLOTS), MINUTE);
}

static const struct deploy *deploy_of(const struct changes_answer *answer,
				      const struct change *change)
{
	int binary = breakdown__column(&answer->question->by, "binary");

	return deploys__before(&answer->deploys, change->when.since, answer->series.step,
			       binary < 0 ? NULL : change->row->names[binary]);
}

static const char *name_of(const struct changes_answer *answer, const struct change *change)
{
	return change->row->names[MAX(breakdown__column(&answer->question->by, "function"), 0)];
}

static json_t *deploy_json(const struct changes_answer *answer, const struct deploy *deploy)
{
	if (!deploy)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o*, s:o, s:o}", "time",
			 time__json(answer->profile, deploy->time), "label",
			 json__text(deploy->label), "program",
			 *deploy->program ? json__text(deploy->program) : json_null(), "container",
			 *deploy->container ? json__text(deploy->container) : NULL, "from",
			 json__text(deploy->from), "to", json__text(deploy->to));
}

static json_t *change_json(const struct changes_answer *answer, const struct change *change)
{
	json_t *object = row__names_json(&answer->question->by, change->row), *ratio = json_null();

	if (change->ratio)
		ratio = json_pack("{s:o, s:f, s:f}", "name", json__text(change->ratio), "before",
				  change->ratio_before, "after", change->ratio_after);
	/* clang-format off */
	json_object_update_new(object, json_pack("{s:o, s:o, s:f, s:b, s:f, s:f, s:f, s:o, s:o, s:o}",
		"since", time__json(answer->profile, change->when.since),
		"until", time__json(answer->profile, change->when.until),
		"seconds", (double)range__length(&change->when) / SEC,
		"ongoing", change->ongoing,
		"before", change->before,
		"after", change->after,
		"size", change->size,
		"ratio", ratio,
		"follows", change->follows ? json__text(name_of(answer, change->follows)) : json_null(),
		"deploy", deploy_json(answer, deploy_of(answer, change))));
	/* clang-format on */
	return object;
}

static json_t *answer_json(const struct changes_answer *answer)
{
	json_t *result = overview__json(answer->profile);
	json_t *changes = json_array(), *deploys = json_array();

	for (size_t i = 0; i < answer->nr_shown; i++)
		json_array_append_new(changes, change_json(answer, &answer->changes.items[i]));
	for (size_t i = 0; i < answer->deploys.count; i++)
		json_array_append_new(deploys, deploy_json(answer, &answer->deploys.items[i]));
	json_object_update_new(result, json_pack("{s:o, s:f, s:o, s:o}", "event",
						 json__text(answer->profile->members[0].name),
						 "step", (double)answer->series.step / SEC,
						 "changes", changes, "deploys", deploys));
	return result;
}

/* The text of a kill that came as the change began or ended, or NULL. */
static const char *kill_of(const struct changes_answer *answer, const struct change *change)
{
	const struct strings *kills = &answer->profile->kills;
	uint64_t near = answer->series.step + KILL_SETTLES;

	for (size_t i = 0; i < kills->count; i++) {
		uint64_t time = kill__read(kills->items[i]).time;

		if (time + near - change->when.since <= 2 * near ||
		    time + near - change->when.until <= 2 * near)
			return kills->items[i];
	}
	return NULL;
}

static void add_note(const struct changes_answer *answer, struct table *table,
		     const struct change *change)
{
	const struct deploy *deploy = deploy_of(answer, change);
	const char *kill = kill_of(answer, change);
	char time[WHEN_TEXT];

	if (change->follows)
		table__add(table, CELL_TEXT, "note", "only follows %s",
			   name_of(answer, change->follows));
	else if (deploy)
		table__add(table, CELL_TEXT, "note", "after %s%s%s%s %s -> %s at %s",
			   deploy->program, deploy->container,
			   *deploy->program || *deploy->container ? " " : "", deploy->label,
			   deploy->from, deploy->to,
			   time__text(answer->profile, deploy->time, table->csv, time));
	else if (kill)
		table__add(table, CELL_TEXT, "note", "%s was killed at %s", kill__read(kill).comm,
			   time__text(answer->profile, kill__read(kill).time, table->csv, time));
	else
		table__add(table, CELL_TEXT, "note", "%s", "");
}

static void add_change(const struct changes_answer *answer, struct table *table,
		       const struct change *change)
{
	uint64_t length = range__length(&change->when);

	table__add(table, CELL_TEXT, "what", "%s", change->ratio ?: "share");
	if (change->ratio) {
		table__ratio(table, "before", false, change->ratio_before);
		table__ratio(table, "after", false, change->ratio_after);
	} else {
		table__share(table, "before", change->before, false);
		table__share(table, "after", change->after, false);
	}
	table__time(table, "since", answer->profile, change->when.since);
	if (table->csv)
		table__time(table, "until", answer->profile, change->when.until);
	else
		table__add(table, CELL_NUMBER, "for", "%s%s",
			   SPAN_TEXT(length - length % MIN(answer->series.step, SEC)),
			   change->ongoing ? "+" : "");
	table__names(table, &answer->question->by, change->row);
	add_note(answer, table, change);
	table__end_row(table);
}

static int print_changes(const struct changes_answer *answer, struct error *err)
{
	const struct question *question = answer->question;
	autotable struct table table = { .csv = question->csv };
	size_t left = answer->changes.count - answer->nr_shown;

	overview__introduce(table.csv, &question->query, answer->profile);
	if (!answer->changes.count && !table.csv) {
		printf("Nothing changed by more than noise, in %zu slot%s of %s.\n",
		       answer->series.nr_slots, answer->series.nr_slots == 1 ? "" : "s",
		       SPAN_TEXT(answer->series.step));
		return 0;
	}
	add_change(answer, &table, &(struct change){ .row = &answer->series.breakdown.total });
	for (size_t i = 0; i < answer->nr_shown; i++)
		add_change(answer, &table, &answer->changes.items[i]);
	if (table__print(&table, err))
		return -err->code;
	if (left && !question->limit)
		printf("%zu more changes; --limit 0 shows them all.\n", left);
	return 0;
}

static int find_and_reply(const struct question *question, const struct profile *profile,
			  bool has_labels, json_t **json, struct error *err)
{
	__attribute__((cleanup(changes_answer__release))) struct changes_answer found = {
		.question = question, .profile = profile
	};
	const struct series_options options = { &question->by, MOST_ROWS, .by_peak = true,
						.joins_builds = true };
	CLEANUP(profile__free) struct profile *labelled = NULL;
	struct query query = question->query;

	if (series__build(&found.series, profile, &options, err))
		return -err->code;
	breakdown__tell_joined(&found.series.breakdown, &query.observer);
	query.step = profile->step;
	query.observer.notice = NULL;
	/* Asked apart, summaries need not give every function for every set of labels. */
	if (!has_labels && question__profile(&query, DEPLOY_FLAGS, &labelled, err))
		return -err->code;
	if (deploys__find(&found.deploys, labelled ?: profile) ||
	    changes__find(&found.changes, &found.series, question->least_change))
		return error__oom(err);
	found.nr_shown = question__rows(question, json, found.changes.count);
	return json ? question__give_json(json, answer_json(&found), err) :
		      print_changes(&found, err);
}

int changes__of_profile(const struct profile *profile, json_t **json, struct error *err)
{
	autoquestion struct question question = question__new(&changes_question);

	return find_and_reply(&question, profile, true, json, err);
}

static int answer(const struct question *question, json_t **json, struct error *err)
{
	bool read_once = query__is_read_once(&question->query);
	unsigned int flags = breakdown__profile_flags(&question->by) | PROFILE_JOINS_BUILDS |
			     (read_once ? PROFILE_BY_LABELS : 0);
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct query query = question->query;

	query.max_functions = MOST_FUNCTIONS;
	if (question__stepped_profile(&query, choose_step, flags, &profile, err))
		return -err->code;
	if (!profile->coarsened || series__count_slots(profile->range, profile->step) > 1)
		return find_and_reply(question, profile, read_once, json, err);
	error__set(err, ENODATA, "no change can be seen within %s: it is kept only as one sum",
		   RANGE_TEXT(&profile->range));
	return error__cure(err, "Give a range of several times %s.", SPAN_TEXT(profile->step));
}

const struct question_type changes_question = {
	.options = { changes_options, table_options, csv_options, filter_options },
	.answer = answer,
};
