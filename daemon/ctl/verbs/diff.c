// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl diff: what grew and what shrank between two ranges or two sources. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "ctl/question/outfile.h"
#include "ctl/question/table.h"
#include "export/export.h"
#include "profile/matching.h"
#include "symbols/symbols.h"

enum {
	OPTION_BASE_SINCE = 0x1200,
	OPTION_BASE_UNTIL,
};

enum side {
	BEFORE,
	AFTER
};

struct diff {
	struct table_options options;
	struct query query; /* both sides have its filters */
	struct strings sources[MAX_SIDES];
	struct range base;
	const char *output;
	struct profile *profiles[MAX_SIDES];
	size_t weights[MAX_SIDES]; /* the member that is compared, in each */
	struct binary_matches matches;
	struct breakdown breakdown;
};

static const char diff_help[] =
	"  --base-since TIME   the range to compare with; if neither is given, the same range\n"
	"  --base-until TIME   of BASE or, with one source, as long a time just before --since\n"
	"  -o, --output FILE   also write the difference as a flame graph, in HTML\n" TABLE_HELP;

static void diff__release(struct diff *diff)
{
	breakdown__release(&diff->breakdown);
	free(diff->matches.items);
	profile__free(diff->profiles[BEFORE]);
	profile__free(diff->profiles[AFTER]);
	strings__release(&diff->sources[BEFORE]);
	strings__release(&diff->sources[AFTER]);
	symbols__free(diff->query.symbols);
	query__release(&diff->query);
}

static int parse(struct diff *diff, int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "base-since", required_argument, NULL, OPTION_BASE_SINCE },
		{ "base-until", required_argument, NULL, OPTION_BASE_UNTIL },
		{ "output", required_argument, NULL, 'o' },
		TABLE_OPTIONS,
		{ NULL, 0, NULL, 0 },
	};
	int ret = 0, option;

	while (!ret &&
	       (option = getopt_long(argc, argv, ":o:" TABLE_SHORT_OPTIONS, options, NULL)) != -1) {
		if (option == OPTION_BASE_SINCE)
			ret = ctl__parse_time(optarg, &diff->base.since, err);
		else if (option == OPTION_BASE_UNTIL)
			ret = ctl__parse_time(optarg, &diff->base.until, err);
		else if (option == 'o')
			diff->output = optarg;
		else
			ret = table__option(&diff->options, &diff->query, option, argv, err);
	}
	return ret;
}

static int choose_base(struct diff *diff, int nr_sources, struct error *err)
{
	struct range range = diff->query.range, *base = &diff->base;

	if (nr_sources == 2) {
		*base = range__is_all(base) ? range : *base;
		return 0;
	}
	if (nr_sources != 1 || (range__is_all(base) && !range.since)) {
		error__usage(err, "diff needs two sources, or one source and two ranges");
		return error__cure(err, "Write 'diff OLD NEW', or 'diff SOURCE --base-since 13:00 "
					"--base-until 13:05 --since 14:00 --until 14:05'.");
	}
	if (range__is_all(base)) {
		range.until = MIN(range.until, clock__now(CLOCK_REALTIME));
		base->since = range.since - MIN(range.since, range__length(&range));
	}
	/* An end that was left open is where the other range begins. */
	if (base->until == UINT64_MAX && range.since > base->since)
		base->until = range.since;
	else if (!range.since && base->until < range.until)
		diff->query.range.since = base->until;
	return 0;
}

static int blame(enum side side, int ret, struct error *err)
{
	return ret && ret != -EINTR && side == BEFORE ? error__prefix(err, "the base") : ret;
}

/* Both sides are found first, since the sandbox cannot ask the daemon where a session is. */
static int find_side(const struct ctl *ctl, struct diff *diff, enum side side, char *source,
		     struct error *err)
{
	int ret = ctl__query_sources(ctl, &diff->query, 1, &source, err);

	diff->sources[side] = TAKE(diff->query.sources, (struct strings){ 0 });
	return blame(side, ret, err);
}

static int load_side(struct diff *diff, enum side side, const struct outfile *out,
		     struct error *err)
{
	unsigned int flags = breakdown__profile_flags(&diff->options.breakdown);
	struct query query = diff->query;
	int ret;

	query.sources = diff->sources[side];
	query.range = side == BEFORE ? diff->base : query.range;
	if (diff->output) {
		flags = (flags & ~(PROFILE_LEAF_ONLY | PROFILE_TOTALS)) | PROFILE_STACKS;
		outfile__spare_sources(out, &query);
	}
	ret = ctl__build_profile(&query, flags, &diff->profiles[side], err);
	return blame(side, ret, err);
}

static int choose_weight(struct diff *diff, struct error *err)
{
	const struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];

	for (size_t a = 0; a < after->nr_members; a++) {
		int found = profile__find_member(before, after->members[a].name);

		for (size_t b = 0; found < 0 && b < before->nr_members; b++)
			if (profile__find_member(after, before->members[b].name) == (int)a)
				found = b;
		if (found >= 0) {
			diff->weights[BEFORE] = found;
			diff->weights[AFTER] = a;
			return 0;
		}
	}
	return error__set(err, EINVAL, "no event is on both sides: the base has %s, the other %s",
			  before->members[0].name, after->members[0].name);
}

static const struct profile_member *weight_of(const struct diff *diff, enum side side)
{
	return &diff->profiles[side]->members[diff->weights[side]];
}

static double row_share(const struct diff *diff, const struct breakdown_row *row, enum side side)
{
	return share_of(row__weight(row, side, diff->weights[side]), weight_of(diff, side)->total);
}

static double row_change(const struct diff *diff, const struct breakdown_row *row)
{
	return row_share(diff, row, AFTER) - row_share(diff, row, BEFORE);
}

static int print_table(const struct diff *diff, struct error *err)
{
	static const char *const titles[MAX_SIDES] = { "Before", "After" };
	const struct breakdown_options *keys = &diff->options.breakdown;
	autotable struct table table = { 0 };

	for (enum side side = BEFORE; side <= AFTER; side++) {
		printf("%s\n", titles[side]);
		ctl__print_summary(stdout, diff->profiles[side]);
		putchar('\n');
	}
	for (size_t i = 0; i < diff->matches.count; i++)
		printf("%s counts as %s\n%s", PRINTABLE(diff->matches.items[i].path),
		       PRINTABLE(diff->matches.items[i].counted_as),
		       i + 1 == diff->matches.count ? "\n" : "");
	table__number(&table, "before");
	table__number(&table, "after");
	table__number(&table, "change");
	table__member_title(&table, "before:", weight_of(diff, BEFORE));
	table__member_title(&table, "after:", weight_of(diff, AFTER));
	table__end_row(&table, keys, NULL);
	for (size_t i = 0; i < table__rows(&diff->options, &diff->breakdown, false); i++) {
		const struct breakdown_row *row = &diff->breakdown.rows[i];

		table__number(&table, "%.2f%%", 100 * row_share(diff, row, BEFORE));
		table__number(&table, "%.2f%%", 100 * row_share(diff, row, AFTER));
		table__number(&table, "%+.2f%%", 100 * row_change(diff, row));
		for (enum side side = BEFORE; side <= AFTER; side++)
			table__weight(&table, weight_of(diff, side),
				      row__weight(row, side, diff->weights[side]));
		table__end_row(&table, keys, row);
	}
	return table__print(&table, stdout, err);
}

static json_t *matches_json(const struct binary_matches *matches)
{
	json_t *array = json_array();

	for (size_t i = 0; i < matches->count; i++)
		json_array_append_new(
			array, json_pack("{s:o, s:o}", "binary", json__text(matches->items[i].path),
					 "counted_as", json__text(matches->items[i].counted_as)));
	return array;
}

static int print_json(const struct diff *diff, struct error *err)
{
	const struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];
	autojson json_t *rows = json_array(), *result = NULL;

	for (size_t i = 0; i < table__rows(&diff->options, &diff->breakdown, true); i++) {
		const struct breakdown_row *row = &diff->breakdown.rows[i];
		json_t *object = row__names_json(&diff->options.breakdown, row);

		json_object_set_new(object, "change", json_real(row_change(diff, row)));
		json_object_set_new(object, "before", row__figures_json(row, BEFORE, before));
		json_object_set_new(object, "after", row__figures_json(row, AFTER, after));
		if (json_array_append_new(rows, object))
			return error__oom(err);
	}
	result = json_pack("{s:o, s:o, s:o, s:o, s:O}", "event",
			   json__text(weight_of(diff, AFTER)->name), "before",
			   ctl__summary_json(before), "after", ctl__summary_json(after), "matched",
			   matches_json(&diff->matches), "rows", rows);
	if (!result)
		return error__oom(err);
	ctl__print_json(result);
	return 0;
}

static int run_diff(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	__attribute__((cleanup(diff__release))) struct diff diff = { .options = table__defaults(),
								     .query = ctl__new_query(),
								     .base = RANGE_ALL };
	autooutfile struct outfile out = OUTFILE_INIT;
	struct broker broker = outfile__broker(&out);
	int ret = parse(&diff, argc, argv, err);

	diff.query.symbols = symbols__new();
	if (!diff.query.symbols)
		return error__oom(err);
	ret = ret ?: choose_base(&diff, argc - optind, err);
	ret = ret ?: find_side(ctl, &diff, BEFORE, argv[optind], err);
	ret = ret ?: find_side(ctl, &diff, AFTER, argv[argc - 1], err);
	if (!ret && diff.output)
		ret = outfile__open(&out, diff.output, err);
	ret = ret ?: sandbox__enter(&broker, err);
	ret = ret ?: load_side(&diff, BEFORE, &out, err);
	ret = ret ?: load_side(&diff, AFTER, &out, err);
	ret = ret ?: choose_weight(&diff, err);
	if (!ret && matching__unify(diff.profiles[BEFORE], diff.profiles[AFTER], diff.query.symbols,
				    &diff.matches))
		return error__oom(err);
	if (!ret && diff.output)
		ret = export__html_diff(diff.profiles[BEFORE], diff.profiles[AFTER], argv[argc - 1], out.fd, err) ?:
			      outfile__commit(&out, err);
	if (ret || (diff.output && !strcmp(diff.output, "-")))
		return ret;

	if (breakdown__build(&diff.breakdown, &diff.options.breakdown,
			     (const struct profile *const *)diff.profiles, MAX_SIDES))
		return error__oom(err);
	for (size_t i = 0; i < diff.breakdown.nr_rows; i++)
		diff.breakdown.rows[i].rank = fabs(row_change(&diff, &diff.breakdown.rows[i]));
	breakdown__sort(&diff.breakdown);
	return ctl->json ? print_json(&diff, err) : print_table(&diff, err);
}

VERB(diff, .section = VERB_ANSWERS, .arguments = "[BASE] SOURCE [options]",
     .summary = "Compare two ranges or two sources, by each function's share", .help = diff_help,
     .more_help = selection_help, .run = run_diff);
