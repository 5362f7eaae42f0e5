// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/metrics.h"

#include <string.h>

#include "base/nearest.h"
#include "perfdata/metric.h"
#include "record/plan/common_metrics.h"
#include "record/plan/fit.h"
#include "record/plan/metric_formula.h"

/* A file's command line has to fit in one record, of 64 KiB. */
#define MAX_NOTES_SIZE (40 << 10)
/* It leads the events that can only be read. Queries hide an event that is named so. */
#define READING_CLOCK "cpu-clock/period=%zu000000,call-graph=no,name='time(%s)'/"

/* An event of a formula. Those of one PMU that all sample, or are all read, can share a group. */
struct metric_event {
	char text[FORMULA_MAX_NAME + 1];
	char name[REQUEST_NAME_MAX]; /* that queries will know it by */
	const char *pmu;
	enum metric_level level;
	bool planned;
};

struct metric_planner {
	struct plan *plan;
	struct catalog *catalog;
	const struct options *options;
	const struct plan_host *host;
	struct metric_event *events;
	size_t nr_events;
	enum metric_level level; /* of the metric in hand, so far */
	bool *tried;		 /* for each metric of the table */
};

/* Whether an -e records it. The error is for one that does so on other CPUs. */
static int find_planned(const struct plan *plan, const struct plan_group *trial, struct error *err)
{
	plan__for_each_event(event, plan) {
		if (strcmp(event->name, trial->events[1].name) != 0)
			continue;
		if (!memcmp(&event_group->cpus, &trial->cpus, sizeof(trial->cpus)))
			return 1;
		return error__set(err, EEXIST, "an -e has '%s' on other CPUs", event->name);
	}
	return 0;
}

/* As a clock's member, an event shows whether it opens, whether it samples, and its name. */
static int try_event(const struct metric_planner *m, struct metric_event *event, struct error *err)
{
	CLEANUP(plan__free) struct plan *trial = calloc(1, sizeof(*trial));
	const struct pmus *pmus = &m->catalog->pmus;
	autorequests struct requests requests = { 0 };
	char text[sizeof(event->text) + 32];
	const struct plan_event *found;
	struct error absent = { 0 };
	const struct pmu *pmu;
	int planned;

	snprintf(text, sizeof(text), "{cpu-clock,%s}:S", event->text);
	if (!trial)
		return error__oom(err);
	if (!pmus->nr_cores && vendor__event(m->catalog->vendor, event->text, ""))
		return error__set(err, ENOENT, "this machine has no hardware counters");
	if (requests__parse(&requests, text, m->options, m->catalog, err) ||
	    fit__group(trial, requests.groups, m->options, m->host, &absent, err))
		return -err->code;
	if (!trial->nr_groups || trial->groups->nr_events < 2)
		return error__set(err, ENOENT, "'%s' cannot be counted %s",
				  REQUEST_NAME(&requests.groups->events[1]),
				  absent.code == EACCES ? "without the right to sample the kernel" :
							  "here");
	found = &trial->groups->events[1];
	planned = find_planned(m->plan, trial->groups, err);
	event->planned = planned;
	snprintf(event->name, sizeof(event->name), "%s",
		 requests.nr_groups > 1 ? event->text : found->name);

	snprintf(text, sizeof(text), "%.*s", (int)strcspn(event->text, "/"), event->text);
	pmu = pmus__find(pmus, text) ?: pmus__find_type(pmus, found->attr.type);
	if (found->attr.type == PERF_TYPE_SOFTWARE)
		event->pmu = "software";
	else if (!pmu || (pmu->core && (pmus->nr_cores == 1 || requests.nr_groups > 1)))
		event->pmu = "cpu";
	else
		event->pmu = pmu->name;
	if (!found->attr.sample_period || (pmu && !pmu->core && pmu->type != PERF_TYPE_SOFTWARE))
		event->level = plan__follows_tasks(m->options) ? METRIC_BY_THREAD : METRIC_AS_WHOLE;
	return MIN(planned, 0);
}

/* Gives its place among the events, or an error if this machine cannot record it. */
static int want_event(struct metric_planner *m, const char *text, struct error *err)
{
	struct metric_event event = { .level = METRIC_BY_CODE };

	snprintf(event.text, sizeof(event.text), "%s", text);
	for (size_t i = 0; i < m->nr_events; i++)
		if (!strcasecmp(m->events[i].text, text))
			return (int)i;
	if (try_event(m, &event, err))
		return -err->code;
	for (size_t i = 0; i < m->nr_events; i++)
		if (!strcmp(m->events[i].name, event.name))
			return (int)i;
	if (!ARRAY_APPEND(m->events, m->nr_events))
		return error__oom(err);
	m->events[m->nr_events - 1] = event;
	return (int)m->nr_events - 1;
}

static int resolve_event(void *context, struct formula *formula, const char *function,
			 const char *name, struct error *err)
{
	struct metric_planner *m = context;
	int event;

	(void)function;
	if (!strcmp(name, DURATION_NAME))
		return formula__name(formula, name, err);
	if (*name == '#')
		return error__set(err, ENOENT, "sysfs does not tell %s", name);
	event = want_event(m, name, err);
	if (event < 0)
		return event;
	m->level = MAX(m->level, m->events[event].level);
	return formula__name(formula, m->events[event].name, err);
}

static int add_metric(struct metric_planner *m, const struct vendor_metric *metric,
		      struct error *err)
{
	autobuf struct buf asked = { 0 }, planned = { 0 };
	autoformula struct formula formula = { 0 };
	struct buf *notes = &m->plan->metric_notes;
	size_t before = m->nr_events;
	struct metric_note note;
	int step = metric_formula__write(metric, m->catalog, m->options, &asked, err);

	m->level = METRIC_BY_CODE;
	step = step ?: formula__parse(&formula, (char *)asked.data, resolve_event, m, err);
	if (step >= 0 && !formula.nr_names)
		step = error__set(err, ENOENT, "it would count nothing here");
	if (step < 0) {
		m->nr_events = before;
		return step;
	}
	formula__print(&formula, step, &planned);
	note = (struct metric_note){ .level = m->level, .formula = (char *)planned.data };
	snprintf(note.name, sizeof(note.name), "%s", metric->name);
	snprintf(note.unit, sizeof(note.unit), "%s", metric_formula__unit(metric));
	snprintf(note.cpu, sizeof(note.cpu), "%s",
		 *metric->pmu		   ? metric->pmu :
		 metric__is_common(metric) ? "any" :
					     m->catalog->vendor->model);
	if (planned.failed)
		return error__oom(err);
	buf__printf(notes, METRIC_NOTE);
	metric_note__write(&note, notes);
	buf__add_zeros(notes, 1);
	return notes->failed ? error__oom(err) : 0;
}

static int tell_lacking(struct metric_planner *m, const char *names, const char *why,
			struct error *err)
{
	const struct vendor *vendor = m->catalog->vendor;

	return plan__extend_fallback(m->plan, FALLBACK_METRIC, "%s%s%s%s cannot give %.200s: %s",
				     vendor->cpuid, *vendor->model ? " (" : "", vendor->model,
				     *vendor->model ? ")" : "", names, why) ?
		       error__oom(err) :
		       0;
}

static int refuse_name(struct metric_planner *m, const char *name, struct error *err)
{
	struct nearest here = { .typed = name }, anywhere = { .typed = name };

	vendor__offer_metrics(m->catalog->vendor, &here);
	if (vendor__offer_all_metrics(&anywhere))
		return error__oom(err);
	if (*anywhere.best && !anywhere.distance)
		return tell_lacking(m, anywhere.best, "perf defines that only for other CPUs", err);
	error__usage(err, "unknown metric '%s'", name);
	if (*here.best || *anywhere.best)
		return error__cure(err, "Did you mean '%s'?",
				   *here.best ? here.best : anywhere.best);
	return error__cure(err, "'perfrecd-ctl events' lists the metrics and their groups.");
}

static int add_named(struct metric_planner *m, const char *name, struct error *err)
{
	const struct vendor *vendor = m->catalog->vendor;
	size_t nr_asked = 0, nr_lacking = 0;
	autobuf struct buf lacking = { 0 };
	struct error why;

	for (size_t i = 0; i < vendor->nr_metrics; i++) {
		if (strcasecmp(vendor->metrics[i].name, name) != 0 &&
		    !vendor_metric__is_in(&vendor->metrics[i], name))
			continue;
		nr_asked++;
		if (TAKE(m->tried[i], true) || !add_metric(m, &vendor->metrics[i], err))
			continue;
		if (err->code == ENOMEM)
			return -ENOMEM;
		if (!nr_lacking++)
			why = *err;
		buf__printf(&lacking, "%s%s", lacking.size ? ", " : "", vendor->metrics[i].name);
	}
	if (!nr_asked)
		return refuse_name(m, name, err);
	if (m->plan->metric_notes.size > MAX_NOTES_SIZE) {
		error__usage(err, "with '%s', the formulas come to more than %d KiB", name,
			     MAX_NOTES_SIZE >> 10);
		return error__cure(err, "Ask for fewer metrics.");
	}
	if (!nr_lacking)
		return 0;
	return tell_lacking(m,
			    nr_lacking == nr_asked || lacking.failed ? name : (char *)lacking.data,
			    why.cause, err);
}

/* In milliseconds. Counts after the last reading are lost, but a hundred PMUs cost much to read. */
static size_t reading_period(const struct metric_planner *m)
{
	size_t count = 0;

	for (size_t i = 0; i < m->nr_events; i++)
		count += m->events[i].level != METRIC_BY_CODE;
	return MIN(MAX(count, 10), 250);
}

/* Plans an event, with the later ones that can share its group. */
static int add_groups(struct metric_planner *m, struct metric_event *first, struct error *err)
{
	bool read = first->level != METRIC_BY_CODE;
	autorequests struct requests requests = { 0 };
	autobuf struct buf text = { 0 };
	size_t count = read;
	int ret;

	buf__printf(&text, read ? "{" READING_CLOCK : "{", reading_period(m), first->pmu);
	for (struct metric_event *event = first;
	     event < m->events + m->nr_events && count < PLAN_MAX_GROUP_SIZE; event++)
		if (!strcmp(event->pmu, first->pmu) && event->level == first->level &&
		    !TAKE(event->planned, true))
			buf__printf(&text, "%s%s", count++ ? "," : "", event->text);
	buf__printf(&text, "}:SW");
	ret = text.failed ?
		      error__oom(err) :
		      requests__parse(&requests, (char *)text.data, m->options, m->catalog, err);
	for (size_t i = 0; !ret && i < requests.nr_groups; i++)
		ret = fit__in_parts(m->plan, &requests.groups[i], read, m->options, m->host, err);
	return ret;
}

static int put_first(struct metric_planner *m, const char *text, struct error *err)
{
	int place = want_event(m, text, err);

	for (int i = place; i > 0; i--)
		m->events[i] = TAKE(m->events[i - 1], m->events[i]);
	return MIN(place, 0);
}

/* A file's first event is what reports go by, and its first clock must be that of all its CPUs. */
static int add_time(struct metric_planner *m, struct error *err)
{
	bool reads = false, hardware = false;

	for (size_t i = 0; i < m->nr_events; i++) {
		reads |= m->events[i].level != METRIC_BY_CODE;
		hardware |= strcmp(m->events[i].pmu, "software") != 0;
	}
	if (reads && want_event(m, "cpu-clock", err) < 0)
		return -err->code;
	if (m->plan->nr_groups || !m->nr_events ||
	    (hardware && !put_first(m, "cycles", err) && m->events->level == METRIC_BY_CODE))
		return 0;
	return put_first(m, "cpu-clock", err);
}

int metrics__plan(struct plan *plan, struct catalog *catalog, const struct options *options,
		  const struct plan_host *host, struct error *err)
{
	const struct vendor *vendor = catalog__vendor(catalog);
	autofree bool *tried = vendor ? calloc(vendor->nr_metrics, sizeof(*tried)) : NULL;
	struct metric_planner m = { plan, catalog, options, host, .tried = tried };
	int ret = tried ? 0 : error__oom(err);

	for (size_t i = 0; !ret && i < options->nr_metrics; i++)
		ret = add_named(&m, options->metrics[i], err);
	ret = ret ?: add_time(&m, err);
	for (enum metric_level level = 0; level < NR_METRIC_LEVELS; level++)
		for (size_t i = 0; !ret && i < m.nr_events; i++)
			if (m.events[i].level == level && !m.events[i].planned)
				ret = add_groups(&m, &m.events[i], err);
	free(m.events);
	return ret;
}
