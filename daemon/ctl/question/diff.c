// SPDX-License-Identifier: GPL-2.0-only
/* What grew and what shrank between two ranges, two sources or two filters. */
#include <math.h>

#include "analyze/history/history.h"
#include "analyze/profile/levels.h"
#include "analyze/profile/matching.h"
#include "analyze/query/events.h"
#include "base/text.h"
#include "base/units.h"
#include "code/symbols/symbols.h"
#include "ctl/question/outfile.h"
#include "ctl/question/overview.h"
#include "ctl/question/page.h"
#include "ctl/question/table.h"

enum side {
	BEFORE,
	AFTER
};

struct diff {
	const struct question *question;
	struct symbols *symbols; /* which the sides share */
	struct range ranges[MAX_SIDES];
	struct page_profile loaded[MAX_SIDES];
	struct profile *profiles[MAX_SIDES]; /* of those */
	size_t weights[MAX_SIDES];	     /* the member that is compared, in each */
	struct breakdown breakdown;
	size_t nr_shown;
};

static void diff__release(struct diff *diff)
{
	breakdown__release(&diff->breakdown);
	page_profile__release(&diff->loaded[BEFORE]);
	page_profile__release(&diff->loaded[AFTER]);
	symbols__free(diff->symbols);
}

static size_t count_values(const struct strings *labels, const char *pair)
{
	size_t count = 0;

	for (size_t i = 0; i < labels->count; i++)
		count += dimension__are_alternatives(DIM_LABELS, pair, labels->items[i]);
	return count;
}

/* Of two values of one label, with nothing else to compare, the first is the base. */
static int split_labels(struct question *question)
{
	struct strings *labels = &question->query.filter.lists[DIM_LABELS];
	size_t first = 0, repeated = 0;

	for (size_t i = labels->count; i-- > 0;) {
		if (count_values(labels, labels->items[i]) > 1) {
			first = i;
			repeated++;
		}
	}
	if (repeated != 2)
		return 0;
	if (strings__add(&question->base.filter.lists[DIM_LABELS], labels->items[first]) < 0)
		return -ENOMEM;
	free(labels->items[first]);
	labels->items[first] = labels->items[--labels->count];
	return 0;
}

/* The base has the other side's filters, but for those that it was given itself. */
static int inherit_filter(struct filter *base, const struct filter *other)
{
	for (int id = 0; id < NR_DIMENSIONS; id++) {
		size_t nr_own = base->lists[id].count;

		for (size_t i = 0; i < other->lists[id].count; i++) {
			const char *item = other->lists[id].items[i];

			if (filter__alternative(base, id, item, 0) >= nr_own &&
			    strings__add(&base->lists[id], item) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static int choose_ranges(struct question *question, bool sides_differ, struct error *err)
{
	struct range range = question->query.range, *base = &question->base.range;

	if (question->nr_sources > 2 || (!sides_differ && range__is_all(base) && !range.since)) {
		error__usage(err, "diff needs two sources, or one source and two ranges or labels");
		return error__cure(err, "Write 'diff OLD NEW', 'diff SOURCE --base-label version=6 "
					"--label version=7',\nor 'diff SOURCE --base-since 13:00 "
					"--base-until 13:05 --since 14:00 --until 14:05'.");
	}
	if (sides_differ) {
		*base = range__is_all(base) ? range : *base;
		return 0;
	}
	if (range__is_all(base)) {
		range.until = MIN(range.until, question->now);
		base->since = range.since - MIN(range.since, range__length(&range));
	}
	/* An end that was left open is where the other range begins. */
	if (base->until == UINT64_MAX && range.since > base->since)
		base->until = range.since;
	else if (!range.since && base->until < range.until)
		question->query.range.since = base->until;
	return 0;
}

static int validate(struct question *question, struct error *err)
{
	struct filter *base = &question->base.filter, *other = &question->query.filter;
	bool sides_differ = question->nr_sources == 2 || question->base_alone;

	if (!sides_differ && !filter__dimensions(base) && range__is_all(&question->base.range) &&
	    split_labels(question))
		return error__oom(err);
	sides_differ |= !!filter__dimensions(base);
	if (strings__add_all(&base->events, &other->events) ||
	    (!question->base_alone && inherit_filter(base, other)))
		return error__oom(err);
	return choose_ranges(question, sides_differ, err);
}

static struct query query_of(const struct diff *diff, enum side side)
{
	const struct query *base = &diff->question->base;
	struct query query = diff->question->query;

	query.symbols = diff->symbols;
	query.range = diff->ranges[side];
	if (side == BEFORE) {
		query.sources = base->sources;
		query.filter = base->filter;
	}
	return query;
}

static int load_side(struct diff *diff, enum side side, struct error *err)
{
	const struct question *question = diff->question;
	unsigned int flags = breakdown__profile_flags(&question->by);
	struct query query = query_of(diff, side);
	int ret;

	if (question->outfile) {
		flags = (flags & ~(PROFILE_LEAF_ONLY | PROFILE_TOTALS)) | PAGE_FLAGS;
		outfile__spare_sources(question->outfile, &query);
	}
	page_profile__release(&diff->loaded[side]);
	ret = page_profile__load(&diff->loaded[side], &query, flags | PROFILE_OWN_PATHS,
				 question->outfile, err);
	diff->profiles[side] = diff->loaded[side].profile;
	return ret && ret != -EINTR && side == BEFORE ? error__prefix(err, "the base") : ret;
}

static int refuse_ranges(const struct diff *diff, struct range both, struct error *err)
{
	error__set(err, ENODATA,
		   "the two ranges cannot be told apart: %s is kept only as a sum by the %s",
		   RANGE_TEXT(&both),
		   resolution__name(MAX(diff->profiles[BEFORE]->resolution,
					diff->profiles[AFTER]->resolution)));
	return error__cure(err,
			   "Compare that with another time, or compare by --base-label. A larger "
			   "--keep-history keeps minutes and hours for longer.");
}

/* A summary cannot be cut, so two ranges of one source may have grown into one another. */
static int keep_sides_apart(struct diff *diff, struct error *err)
{
	const struct question *question = diff->question;
	enum side early = diff->ranges[AFTER].since < diff->ranges[BEFORE].since, late = !early;
	struct range first = diff->profiles[early]->range, second = diff->profiles[late]->range;
	struct range both = range__overlap(first, second), *ranges = diff->ranges;

	if (strcmp(question->sources[0], question->sources[question->nr_sources - 1]) != 0 ||
	    !range__length(&both) ||
	    range__holds(range__overlap(ranges[early], ranges[late]), both) ||
	    !memcmp(&ranges[early], &ranges[late], sizeof(*ranges)))
		return 0;
	if (range__overlaps(ranges[early], ranges[late]))
		return range__holds(both, range__hull(first, second)) ?
			       refuse_ranges(diff, both, err) :
			       0;
	ranges[early].until = MIN(ranges[early].until, second.since);
	ranges[late].since = MAX(ranges[late].since, first.until);
	if (!range__overlaps(ranges[early], first) || !range__overlaps(ranges[late], second))
		return refuse_ranges(diff, both, err);
	if (load_side(diff, BEFORE, err) || load_side(diff, AFTER, err))
		return -err->code;
	observer__notice(&question->query.observer,
			 "the summaries mix the two ranges from %s, so this compares %s with %s",
			 RANGE_TEXT(&both), RANGE_TEXT(&diff->profiles[BEFORE]->range),
			 RANGE_TEXT(&diff->profiles[AFTER]->range));
	return 0;
}

/* Whether the sides are led by different ways to measure CPU time. */
static bool leaders_differ(const struct profile *before, const struct profile *after)
{
	return event__is_named(before->members->name, CPU_TIME_EVENT) &&
	       event__is_named(after->members->name, CPU_TIME_EVENT) &&
	       strcmp(before->members->name, after->members->name) != 0;
}

static int choose_weight(struct diff *diff, struct error *err)
{
	struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];

	if (!diff->question->query.filter.events.count && leaders_differ(before, after) &&
	    (profile__weigh_by_time(before) || profile__weigh_by_time(after)))
		return error__oom(err);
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

/* A leak may be all of the memory on both sides, so a level is compared in bytes. */
static bool compares_levels(const struct diff *diff)
{
	return member__is_level(weight_of(diff, AFTER));
}

static int64_t row_growth(const struct diff *diff, const struct breakdown_row *row)
{
	return (int64_t)(row__weight(row, AFTER, diff->weights[AFTER]) -
			 row__weight(row, BEFORE, diff->weights[BEFORE]));
}

static void introduce(const struct diff *diff, enum side side)
{
	const struct query query = query_of(diff, side);
	const char *title = side == BEFORE ? "Before" : "After";
	autobuf struct buf labels = { 0 };
	const char *joined = strings__join(&query.filter.lists[DIM_LABELS], &labels);

	if (diff->question->csv)
		observer__notice(&query.observer, "%s%s%s", title, *joined ? ": " : "", joined);
	else
		printf("%s%s%s\n", title, *joined ? ": " : "", PRINTABLE(joined));
	overview__introduce(diff->question->csv, &query, diff->profiles[side]);
}

static const char *metric_text(const struct diff *diff, const struct breakdown_row *row,
			       enum side side, const char *title, char out[32])
{
	const struct profile *profile = diff->profiles[side];
	double value = NAN;

	for (size_t i = 0; i < profile->nr_metrics; i++)
		if (!strcmp(profile->metrics[i].title, title))
			value = metric__of(&profile->metrics[i], row__portion(row, side, profile));
	return metric__text(value, false, out);
}

static const char *bound_text(const struct diff *diff, const struct breakdown_row *row,
			      enum side side)
{
	const struct profile *profile = diff->profiles[side];

	return profile__bound(profile, row__portion(row, side, profile)) ?: "-";
}

/* Both sides of a metric share a cell, as a screen has no room for twice the titles. */
static void add_metrics(const struct diff *diff, struct table *table,
			const struct breakdown_row *row)
{
	const struct profile *after = diff->profiles[AFTER];
	char old[32], new[32];

	for (const struct profile_metric *metric = after->metrics;
	     metric < after->metrics + after->nr_metrics; metric++)
		if (metric__splits(metric, breakdown__profile_flags(&diff->question->by)))
			table__add(table, CELL_NUMBER, metric->title, "%s -> %s",
				   metric_text(diff, row, BEFORE, metric->title, old),
				   metric_text(diff, row, AFTER, metric->title, new));
	if (profile__has_bounds(after))
		table__add(table, CELL_TEXT, "bound", "%s -> %s", bound_text(diff, row, BEFORE),
			   bound_text(diff, row, AFTER));
}

static void add_row(const struct diff *diff, struct table *table, const struct breakdown_row *row)
{
	table__share(table, "before", row_share(diff, row, BEFORE), false);
	table__share(table, "after", row_share(diff, row, AFTER), false);
	table__share(table, "change", row_change(diff, row), true);
	for (enum side side = BEFORE; side <= AFTER; side++)
		table__weight(table, side == BEFORE ? "before:" : "after:", weight_of(diff, side),
			      row__weight(row, side, diff->weights[side]));
	if (compares_levels(diff) && table->csv)
		table__add(table, CELL_NUMBER, "growth(bytes)", "%lld",
			   (long long)row_growth(diff, row));
	else if (compares_levels(diff))
		table__add(table, CELL_NUMBER, "growth", "%c%s",
			   row_growth(diff, row) < 0 ? '-' : '+',
			   SIZE_TEXT(llabs(row_growth(diff, row))));
	if (!table->csv)
		add_metrics(diff, table, row);
	for (enum side side = BEFORE; table->csv && side <= AFTER; side++)
		table__metrics(table, side == BEFORE ? "before:" : "after:", diff->profiles[side],
			       breakdown__profile_flags(&diff->question->by),
			       row__portion(row, side, diff->profiles[side]));
	table__names(table, &diff->question->by, row);
	table__end_row(table);
}

static int print_table(const struct diff *diff, struct error *err)
{
	autotable struct table table = { .csv = diff->question->csv };

	introduce(diff, BEFORE);
	introduce(diff, AFTER);
	add_row(diff, &table, &diff->breakdown.total);
	for (size_t i = 0; i < diff->nr_shown; i++)
		add_row(diff, &table, &diff->breakdown.rows[i]);
	return table__print(&table, err);
}

static json_t *diff_json(const struct diff *diff)
{
	const struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];
	json_t *rows = json_array(), *overview = overview__json(after);

	for (size_t i = 0; i < diff->nr_shown; i++) {
		const struct breakdown_row *row = &diff->breakdown.rows[i];
		json_t *object = row__names_json(&diff->question->by, row);

		json_object_set_new(object, "change", json_real(row_change(diff, row)));
		if (compares_levels(diff))
			json_object_set_new(object, "growth", json_integer(row_growth(diff, row)));
		json_object_set_new(object, "before", row__figures_json(row, BEFORE, before));
		json_object_set_new(object, "after", row__figures_json(row, AFTER, after));
		json_array_append_new(rows, object);
	}
	return json_pack("{s:o, s:o, s:o, s:O, s:o}", "event",
			 json__text(weight_of(diff, AFTER)->name), "before", overview__json(before),
			 "after", overview, "matched", json_object_get(overview, "matched"), "rows",
			 rows);
}

static int answer(const struct question *question, json_t **json, struct error *err)
{
	__attribute__((cleanup(diff__release))) struct diff diff = {
		question, symbols__new(), .ranges = { question->base.range, question->query.range }
	};
	int ret = diff.symbols ? load_side(&diff, BEFORE, err) : error__oom(err);

	ret = ret ?: load_side(&diff, AFTER, err) ?: keep_sides_apart(&diff, err);
	ret = ret ?: choose_weight(&diff, err);
	if (!ret && !(breakdown__profile_flags(&question->by) & PROFILE_OF_BUILDS) &&
	    matching__unify(diff.profiles, MAX_SIDES, diff.symbols))
		return error__oom(err);
	if (!ret && question->outfile)
		ret = page__export(question, diff.loaded, MAX_SIDES, question->outfile->fd, err) ?:
			      outfile__commit(question->outfile, err);
	if (ret || (question->outfile && !strcmp(question->output, "-")))
		return ret;

	diff.breakdown.joins_builds = true;
	if (breakdown__build(&diff.breakdown, &question->by,
			     (const struct profile *const *)diff.profiles, MAX_SIDES))
		return error__oom(err);
	breakdown__tell_joined(&diff.breakdown, &question->query.observer);
	for (size_t i = 0; i < diff.breakdown.nr_rows; i++)
		diff.breakdown.rows[i].rank =
			fabs(compares_levels(&diff) ?
				     (double)row_growth(&diff, &diff.breakdown.rows[i]) :
				     row_change(&diff, &diff.breakdown.rows[i]));
	breakdown__sort(&diff.breakdown);
	diff.nr_shown = question__rows(question, json, diff.breakdown.nr_rows);
	return json ? question__give_json(json, diff_json(&diff), err) : print_table(&diff, err);
}

const struct question_type diff_question = {
	.options = { base_options, table_options, calls_options, csv_options, filter_options },
	.validate = validate,
	.answer = answer,
};
