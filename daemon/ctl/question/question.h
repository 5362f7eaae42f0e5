/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A question, from its words to its answer. Nothing here keeps state of its own or prints unasked,
 * so the verbs and the server give the same answers:
 *
 *	autoquestion struct question question = question__new(&report_question);
 *	question__parse(&question, count, words, err);
 *	... add the sources to question.query, and for a diff to question.base too ...
 *	question.type->answer(&question, &json, err);
 */
#pragma once

#include "analyze/profile/breakdown.h"
#include "base/json.h"
#include "base/option.h"

extern const struct option_row filter_options[], base_options[], table_options[], calls_options[],
	csv_options[], timeline_options[], changes_options[], export_options[];

struct question;

struct question_type {
	const struct option_row *options[6]; /* up to a NULL */
	/* Checks the options against each other, once all are read. May be NULL. */
	int (*validate)(struct question *question, struct error *err);
	/* Gives *json for the caller to release. If json is NULL, prints text or CSV on stdout. */
	int (*answer)(const struct question *question, json_t **json, struct error *err);
};

extern const struct question_type report_question, diff_question, timeline_question,
	changes_question;

struct outfile;

/* Its texts point into the words. */
struct question {
	const struct question_type *type;
	bool remote;	      /* it comes from the network, and may name no path */
	uint64_t now;	      /* one moment for all the times in it */
	const char **sources; /* the words that are no options */
	size_t nr_sources;
	struct query query;
	struct breakdown_options by;
	size_t limit; /* of rows; 0 until it is given */
	bool csv;

	/* Of a diff's base, only the sources, the range and the filter count. */
	struct query base;
	bool base_alone; /* it takes no filter from the other side */

	const char *output, *format, *title;
	struct outfile *outfile; /* the caller's, open on the output; or NULL */
	double least_change;
	uint64_t window, delay, count;
};

#define autoquery __attribute__((cleanup(query__release)))
#define autoquestion __attribute__((cleanup(question__release)))

/* All time, by function, with no filter and no observer. */
struct question question__new(const struct question_type *type);
void question__release(struct question *question);

/* Reads options and sources in any order. The verb is not among them. */
int question__parse(struct question *question, int count, char *const *words, struct error *err);
/* For the row of --buildid-dir, whose field is a query. */
int question__add_debug_dir(struct option_parser *parser);

/* answer__profile(), in which the versions of a function are one: see profile/matching.h. */
int question__profile(const struct query *query, unsigned int flags, struct profile **profile,
		      struct error *err);
/*
 * The same with a step: the query's, or else the one that choose() gives for the time that there is
 * in the range.
 */
int question__stepped_profile(const struct query *query, uint64_t (*choose)(struct range range),
			      unsigned int flags, struct profile **profile, struct error *err);
/* How many of so many rows to give: without --limit, a screenful as text and else all. */
size_t question__rows(const struct question *question, bool as_json, size_t count);
/* Hands over a new object, which is NULL for want of memory. */
int question__give_json(json_t **json, json_t *object, struct error *err);

/* The answer of report for a profile, which top gives again and again. */
int report__reply(const struct question *question, const struct profile *profile, json_t **json,
		  struct error *err);
/* The JSON of changes for a profile that has a step and labels. */
int changes__of_profile(const struct profile *profile, json_t **json, struct error *err);
