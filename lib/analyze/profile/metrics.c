// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/metrics.h"

#include <float.h>
#include <math.h>

#include "analyze/profile/columns.h"
#include "analyze/profile/ratios.h"
#include "analyze/query/events.h"
#include "base/clock.h"

#define ALL_DIMENSIONS ((1u << NR_DIMENSIONS) - 1)

static const unsigned int true_splits[NR_METRIC_LEVELS] = {
	[METRIC_BY_CODE] = ALL_DIMENSIONS,
	[METRIC_BY_THREAD] = 1 << DIM_HOST | 1 << DIM_COMM | 1 << DIM_CGROUP | 1 << DIM_LABELS |
			     1 << DIM_PID | 1 << DIM_TID | 1 << DIM_CPU,
	[METRIC_AS_WHOLE] = 1 << DIM_HOST,
};

/* The makers' names for the first level of top-down. Intel puts "tma_" before them. */
static const char *const top_down[][2] = {
	{ "frontend_bound", "front end" },
	{ "frontend_stalled_cycles", "front end" },
	{ "backend_bound", "back end" },
	{ "backend_stalled_cycles", "back end" },
	{ "bad_speculation", "bad speculation" },
	{ "slots_lost_misspeculation_fraction", "bad speculation" },
	{ "retiring", NULL },
	{ "smt_contention", NULL },
};

bool metric__splits(const struct profile_metric *metric, unsigned int split)
{
	return !((split | metric->filtered) & ALL_DIMENSIONS & ~true_splits[metric->note.level]);
}

static void take_counts(const struct profile_metric *metric, struct portion portion, double *counts)
{
	for (size_t i = 0; i < metric->formula.nr_names; i++)
		counts[i] = !metric->terms[i].is_duration ?
				    (double)portion.sums[metric->terms[i].columns.weight] :
			    metric->has_duration ? (double)portion.time / SEC :
						   NAN;
}

static double value_with(const struct profile_metric *metric, double *counts, size_t term,
			 double more)
{
	double count = TAKE(counts[term], counts[term] + more);
	double value = formula__value(&metric->formula, metric->result, counts);

	counts[term] = count;
	return value;
}

/* Each event samples by itself, so their errors add as squares. */
double metric__estimate(const struct profile_metric *metric, struct portion portion, double *error)
{
	double counts[FORMULA_MAX_STEPS], value, variance = 0;

	take_counts(metric, portion, counts);
	value = formula__value(&metric->formula, metric->result, counts);
	for (size_t i = 0; error && i < metric->formula.nr_names; i++) {
		const struct metric_term *term = &metric->terms[i];
		double samples = (double)portion.sums[term->columns.samples];
		double noise = samples > 0 ? counts[i] / sqrt(samples) : term->each;
		double up, down;

		if (term->each <= 0)
			continue;
		/* A divisor's error is larger one way than the other. */
		up = value_with(metric, counts, i, noise) - value;
		down = value_with(metric, counts, i, -MIN(noise, counts[i] / 2)) - value;
		variance += pow((fabs(up) + fabs(down)) / 2, 2);
	}
	if (error)
		*error = sqrt(variance);
	return isfinite(value) && metric__splits(metric, portion.split) ? value : NAN;
}

static uint64_t samples_behind(const struct profile_metric *metric, const uint64_t *sums)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < metric->formula.nr_names; i++)
		samples +=
			metric->terms[i].is_duration ? 0 : sums[metric->terms[i].columns.samples];
	return samples;
}

double metric__of(const struct profile_metric *metric, struct portion portion)
{
	uint64_t fewest = metric->note.level == METRIC_BY_CODE ? FEWEST_SAMPLES_OF_A_RATIO : 1;
	double error, value;

	if (samples_behind(metric, portion.sums) < fewest)
		return NAN;
	value = metric__estimate(metric, portion, &error);
	return error <= MOST_METRIC_ERROR * fmax(fabs(value), metric->scale) ? value : NAN;
}

static uint64_t base_samples(const struct profile_metric *metric, struct portion portion)
{
	return portion.sums[metric->ratio.under.samples];
}

/* Of several CPUs' formulas, those of the one with the most samples. */
const char *profile__bound(const struct profile *profile, struct portion portion)
{
	const struct profile_metric *end = profile->metrics + profile->nr_metrics, *most = NULL;
	double largest = LEAST_BOUND, unsure = 0, value, error;
	const char *bound = NO_BOUND;

	for (const struct profile_metric *metric = profile->metrics; metric < end; metric++)
		if (metric->bound &&
		    (!most || base_samples(metric, portion) > base_samples(most, portion)))
			most = metric;
	if (!most || !base_samples(most, portion) ||
	    samples_behind(most, portion.sums) < FEWEST_SAMPLES_OF_A_RATIO)
		return NULL;
	for (const struct profile_metric *metric = profile->metrics; metric < end; metric++) {
		if (!metric->bound || strcmp(metric->note.cpu, most->note.cpu) != 0 ||
		    !base_samples(metric, portion))
			continue;
		value = metric__estimate(metric, portion, &error);
		if (isnan(value + error))
			return NULL;
		/* One that is too rough to show matters only if it could be the largest. */
		if (isnan(metric__of(metric, portion)))
			unsure = MAX(unsure, value + error);
		if (value >= largest)
			bound = metric->bound;
		largest = MAX(largest, value);
	}
	return unsure < largest ? bound : NULL;
}

bool profile__has_bounds(const struct profile *profile)
{
	for (size_t i = 0; i < profile->nr_metrics; i++)
		if (profile->metrics[i].bound)
			return true;
	return false;
}

const char *metric__explain(const struct profile_metric *metric, struct buf *text)
{
	static const char *const limits[NR_METRIC_LEVELS] = {
		[METRIC_BY_CODE] = "'perfrecd-ctl report' splits it",
		[METRIC_BY_THREAD] = "it is true only of whole threads",
		[METRIC_AS_WHOLE] = "it is true only of all that a host recorded",
	};

	buf__printf(text, isnan(metric->whole) ? "%s has no value here" : "%s is %.4g in all",
		    metric->title, metric->whole);
	buf__printf(text, "; %s", limits[metric->note.level]);
	return text->failed ? "" : (char *)text->data;
}

struct term_finder {
	const int *members; /* for each set of a file, the event's member, or -1 */
	bool samples;
};

static bool has_text(const struct event_set *set, const char *text)
{
	for (size_t i = 0; i < set->count; i++)
		if (!strcmp(set->names[i], text))
			return true;
	return false;
}

/* A hybrid CPU's events have lost their PMU's name, and others may have gained a ":u". */
static int find_member(const struct profile *profile, const struct event_set *file,
		       const char *event)
{
	bool exact = has_text(file, event);

	for (size_t m = 0; m < profile->nr_members; m++) {
		const char *name = profile->members[m].name;

		if ((exact ? !strcmp(name, event) : event__is_named(name, event)) &&
		    event_set__has(file, name))
			return (int)m;
	}
	return -1;
}

static struct column_source find_term(const struct profile *profile, struct counted_with with,
				      const void *context)
{
	const struct term_finder *term = context;
	int member = with.file ? term->members[with.file - profile->sets] : -1;

	if (member < 0)
		return (struct column_source){ 0 };
	return term->samples ? profile__samples_source(profile, with, member) :
			       (struct column_source){ 1 + member, 1 };
}

/* Without --event, an event is no member only because its group counted nothing. */
static bool has_event(const struct profile *profile, const struct event_set *file,
		      const char *event)
{
	if (!strcmp(event, DURATION_NAME) || find_member(profile, file, event) >= 0)
		return true;
	for (size_t i = 0; !profile->picks_events && i < file->count; i++)
		if (event__is_named(file->names[i], event))
			return true;
	return false;
}

/* Whether some recordings define it, and all its events in those are at hand. */
static bool is_usable(const struct profile *profile, struct profile_metric *metric, const char *id)
{
	const uint64_t slack = profile->recorded / 100;
	bool any = false;

	/* Of recordings that overlap, as those of a fleet do, there is no one duration. */
	metric->has_duration =
		profile->quality.counts[QUALITY_RECORDED_TIME] <= profile->recorded + slack;
	for (const struct event_set *set = profile->sets; set < profile->sets + profile->nr_sets;
	     set++) {
		bool defines = has_text(set, id);

		any |= defines;
		metric->has_duration &= defines || !set->of_file;
		for (size_t i = 0; defines && i < metric->formula.nr_names; i++)
			if (!has_event(profile, set, metric->formula.names[i]))
				return false;
	}
	return any;
}

static uint64_t total_of(const struct profile *profile, size_t column)
{
	return column ? profile->members[column - 1].total : profile->samples;
}

static int derive_term(struct profile *profile, const char *id, struct profile_metric *metric,
		       size_t index)
{
	const char *event = metric->formula.names[index];
	struct metric_term *term = &metric->terms[index];
	autofree int *members = calloc(profile->nr_sets, sizeof(*members));
	int weight, samples;
	bool read = false;

	term->is_duration = !strcmp(event, DURATION_NAME);
	if (term->is_duration)
		return 0;
	if (!members)
		return -ENOMEM;
	for (size_t i = 0; i < profile->nr_sets; i++)
		members[i] = has_text(&profile->sets[i], id) ?
				     find_member(profile, &profile->sets[i], event) :
				     -1;
	weight =
		profile__derive_column(profile, find_term, &(struct term_finder){ members, false });
	samples =
		profile__derive_column(profile, find_term, &(struct term_finder){ members, true });
	if (weight < 0 || samples < 0)
		return -ENOMEM;
	term->columns = (struct ratio_term){ weight, samples };
	term->member = -1;
	for (size_t i = 0; i < profile->nr_sets; i++) {
		int member = members[i];

		if (member < 0)
			continue;
		profile->members[member].in_metric = true;
		read |= profile->members[member].read;
		if (profile->members[member].total == total_of(profile, weight))
			term->member = member;
	}
	/* An -e may have had the event only read. */
	if (read && metric->note.level == METRIC_BY_CODE)
		metric->note.level = METRIC_AS_WHOLE;
	term->each = read ? 0 : share_of(total_of(profile, weight), total_of(profile, samples));
	return 0;
}

/* Its base is the event that it is most divided by. */
static int take_whole(const struct profile *profile, struct profile_metric *metric)
{
	autofree uint64_t *sums = calloc(profile__nr_columns(profile), sizeof(*sums));
	struct portion whole = { sums, 0, profile->recorded };
	double counts[FORMULA_MAX_STEPS], least = INFINITY, once;

	if (!sums)
		return -ENOMEM;
	for (size_t column = 0; column < profile__nr_columns(profile); column++)
		sums[column] = total_of(profile, column);
	metric->whole = metric__estimate(metric, whole, NULL);
	metric->scale = fmax(metric->scale, fabs(metric->whole));
	take_counts(metric, whole, counts);
	for (size_t i = 0; i < metric->formula.nr_names; i++) {
		double doubled = value_with(metric, counts, i, counts[i]);
		double size = fmin(fabs(doubled), DBL_MAX);

		if (metric->terms[i].is_duration || size >= least)
			continue;
		least = size;
		metric->ratio.over = metric->ratio.under = metric->terms[i].columns;
	}
	once = formula__value(&metric->formula, metric->result, counts);
	for (size_t i = 0; i < metric->formula.nr_names; i++)
		counts[i] *= 2;
	metric->is_count =
		once && formula__value(&metric->formula, metric->result, counts) == 2 * once;
	return 0;
}

static void find_bound(struct profile_metric *metric)
{
	const char *name = metric->note.name;

	name += strncmp(name, "tma_", strlen("tma_")) != 0 ? 0 : strlen("tma_");
	for (size_t i = 0; i < ARRAY_SIZE(top_down) && !strcmp(metric->note.unit, "%"); i++) {
		if (strcmp(name, top_down[i][0]) != 0)
			continue;
		metric->bound = top_down[i][1];
		metric->scale = LEAST_BOUND;
	}
}

static int tell_unreadable(struct profile *profile, const char *text, const struct error *why)
{
	char note[sizeof(why->cause) + 128];

	snprintf(note, sizeof(note), "metric: '%.*s' is left out: %s",
		 (int)MIN(strcspn(text, " "), 80), text, why->cause);
	return why->code == ENOMEM ? -ENOMEM : profile__add_fallback(profile, note);
}

/* Gives 1 if the metric is to be kept, 0 if not, or -ENOMEM. */
static int read_metric(struct profile *profile, const char *text, struct profile_metric *metric)
{
	const char *id = METRIC_ID(text);
	struct error why;

	metric->result =
		metric_note__read(&metric->note, text) ?
			formula__parse(&metric->formula, metric->note.formula, NULL, NULL, &why) :
			error__set(&why, EINVAL, "its definition is damaged");
	if (metric->result < 0)
		return tell_unreadable(profile, text, &why);
	if (!is_usable(profile, metric, id))
		return 0;
	snprintf(metric->ratio.name, sizeof(metric->ratio.name), "%s", metric->note.name);
	metric->ratio.scale = 1;
	metric->filtered = profile->filtered;
	metric->terms = calloc(metric->formula.nr_names + 1, sizeof(*metric->terms));
	for (size_t i = 0; metric->terms && i < metric->formula.nr_names; i++)
		if (derive_term(profile, id, metric, i))
			return -ENOMEM;
	find_bound(metric);
	return !metric->terms || take_whole(profile, metric) ? -ENOMEM : 1;
}

/* A name with several formulas tells whose each is: "retiring@amdzen4", "retiring@amdzen4#2". */
static void name_apart(struct profile *profile, struct profile_metric *metric)
{
	size_t namesakes = 0, earlier = 0;
	char number[24] = "";

	for (const struct profile_metric *other = profile->metrics;
	     other < profile->metrics + profile->nr_metrics; other++) {
		if (other == metric || strcmp(other->note.name, metric->note.name) != 0)
			continue;
		namesakes++;
		earlier += other < metric && !strcmp(other->note.cpu, metric->note.cpu);
	}
	if (earlier)
		snprintf(number, sizeof(number), "#%zu", earlier + 1);
	if (namesakes)
		snprintf(metric->ratio.name, sizeof(metric->ratio.name), "%s@%s%s",
			 metric->note.name, metric->note.cpu, number);
	snprintf(metric->title, sizeof(metric->title), *metric->note.unit ? "%s(%s)" : "%s",
		 metric->ratio.name, metric->note.unit);
}

/* One kind of stall alone does not say what the bound is. */
static bool has_rival(const struct profile *profile, const struct profile_metric *metric)
{
	bool front = false, back = false;

	for (const struct profile_metric *other = profile->metrics;
	     other < profile->metrics + profile->nr_metrics; other++) {
		if (!other->bound || strcmp(other->note.cpu, metric->note.cpu) != 0)
			continue;
		front |= !strcmp(other->bound, "front end");
		back |= !strcmp(other->bound, "back end");
	}
	return front && back;
}

int profile__find_metrics(struct profile *profile)
{
	profile__drop_metrics(profile, 0);
	for (size_t i = 0; i < profile->metric_notes.count; i++) {
		struct profile_metric *metric = ARRAY_APPEND(profile->metrics, profile->nr_metrics);
		int kept = metric ? read_metric(profile, profile->metric_notes.items[i], metric) :
				    -ENOMEM;

		if (kept < 0)
			return kept;
		profile__drop_metrics(profile, profile->nr_metrics - !kept);
	}
	for (size_t i = 0; i < profile->nr_metrics; i++) {
		name_apart(profile, &profile->metrics[i]);
		if (!has_rival(profile, &profile->metrics[i]))
			profile->metrics[i].bound = NULL;
	}
	return 0;
}
