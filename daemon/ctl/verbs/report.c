// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl report: what was hot, with a column for each member. */
#include "ctl/verbs/report.h"

#include <inttypes.h>

#include "sandbox/sandbox.h"
#include "symbols/debuginfod.h"

static int rank_rows(struct breakdown *breakdown, const struct profile *profile,
		     const struct table_options *options, struct error *err)
{
	if (breakdown__build(breakdown, &options->breakdown, &profile, 1))
		return error__oom(err);
	for (size_t i = 0; i < breakdown->nr_rows; i++)
		breakdown->rows[i].rank = (double)row__weight(&breakdown->rows[i], 0, 0);
	breakdown__sort(breakdown);
	return 0;
}

static void add_titles(struct table *table, const struct profile *profile,
		       const struct breakdown_options *keys)
{
	struct profile_ratio ratios[MAX_RATIOS];
	size_t nr_ratios = profile__ratios(profile, ratios);

	table__number(table, "share");
	for (size_t i = 0; i < profile->nr_members; i++)
		table__member_title(table, "", &profile->members[i]);
	for (size_t i = 0; i < nr_ratios; i++)
		table__number(table, "%s", ratios[i].name);
	table__number(table, "samples");
	table__end_row(table, keys, NULL);
}

static void add_row(struct table *table, const struct profile *profile,
		    const struct breakdown_options *keys, const struct breakdown_row *row)
{
	struct profile_ratio ratios[MAX_RATIOS];
	size_t nr_ratios = profile__ratios(profile, ratios);

	table__number(table, "%.2f%%",
		      100 * share_of(row__weight(row, 0, 0), profile->members[0].total));
	for (size_t i = 0; i < profile->nr_members; i++)
		table__weight(table, &profile->members[i], row__weight(row, 0, i));
	for (const struct profile_ratio *ratio = ratios; ratio < ratios + nr_ratios; ratio++) {
		uint64_t under = row__weight(row, 0, ratio->under);

		if (under)
			table__number(table, "%.2f",
				      ratio->scale *
					      share_of(row__weight(row, 0, ratio->over), under));
		else
			table__number(table, "-");
	}
	table__number(table, "%" PRIu64, row__samples(row, 0));
	table__end_row(table, keys, row);
}

static int add_total(struct table *table, const struct profile *profile,
		     const struct breakdown_options *keys)
{
	autofree uint64_t *sums = calloc(1 + profile->nr_members, sizeof(*sums));
	struct breakdown_row total = { .sums = { sums } };

	if (!sums)
		return -ENOMEM;
	sums[0] = profile->samples;
	for (size_t i = 0; i < profile->nr_members; i++)
		sums[1 + i] = profile->members[i].total;
	total.names[keys->nr_columns - 1] = "(total)";
	add_row(table, profile, keys, &total);
	return 0;
}

int report__print(FILE *out, const struct profile *profile, const struct table_options *options,
		  struct error *err)
{
	autobreakdown struct breakdown breakdown = { 0 };
	const struct breakdown_options *keys = &options->breakdown;
	autotable struct table table = { 0 };
	size_t count;

	if (rank_rows(&breakdown, profile, options, err))
		return -err->code;
	count = table__rows(options, &breakdown, false);
	add_titles(&table, profile, keys);
	for (size_t i = 0; i < count; i++)
		add_row(&table, profile, keys, &breakdown.rows[i]);
	if (add_total(&table, profile, keys))
		return error__oom(err);

	ctl__print_summary(out, profile);
	fputc('\n', out);
	if (table__print(&table, out, err))
		return -err->code;
	if (count < breakdown.nr_rows && !options->limit)
		fprintf(out, "%zu more rows; --limit 0 shows them all.\n",
			breakdown.nr_rows - count);
	return 0;
}

int report__json(const struct profile *profile, const struct table_options *options, json_t **json,
		 struct error *err)
{
	autobreakdown struct breakdown breakdown = { 0 };
	autojson json_t *result = ctl__summary_json(profile), *rows = json_array();

	if (rank_rows(&breakdown, profile, options, err))
		return -err->code;
	for (size_t i = 0; i < table__rows(options, &breakdown, true); i++) {
		json_t *row = row__names_json(&options->breakdown, &breakdown.rows[i]);

		json_object_update_new(row, row__figures_json(&breakdown.rows[i], 0, profile));
		if (json_array_append_new(rows, row))
			return error__oom(err);
	}
	if (json_object_set(result, "rows", rows))
		return error__oom(err);
	*json = TAKE_PTR(result);
	return 0;
}

static int run_report(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	static const struct option long_options[] = { TABLE_OPTIONS, { NULL, 0, NULL, 0 } };
	CLEANUP(profile__free) struct profile *profile = NULL;
	autoquery struct query query = ctl__new_query();
	struct table_options options = table__defaults();
	autojson json_t *json = NULL;
	int ret = 0, option;

	while (!ret && (option = getopt_long(argc, argv, ":" TABLE_SHORT_OPTIONS, long_options,
					     NULL)) != -1)
		ret = table__option(&options, &query, option, argv, err);
	ret = ret ?: ctl__query_sources(ctl, &query, argc - optind, argv + optind, err);
	ret = ret ?: sandbox__enter(&(struct broker){ .answer = debuginfod__answer }, err);
	ret = ret   ?:
		      ctl__build_profile(&query, breakdown__profile_flags(&options.breakdown),
					 &profile, err);
	if (ret)
		return ret;
	if (!ctl->json)
		return report__print(stdout, profile, &options, err);
	ret = report__json(profile, &options, &json, err);
	if (!ret)
		ctl__print_json(json);
	return ret;
}

VERB(report, .section = VERB_ANSWERS, .arguments = "SOURCE... [options]",
     .summary = "Show the hottest functions of sessions, files or folders", .help = TABLE_HELP,
     .more_help = selection_help, .run = run_report);
