// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/suggest.h"

#include <string.h>

#include "record/plan/generic.h"
#include "record/plan/terms.h"

#define SEE_LIST "'perfrecd-ctl events' lists the events of this machine."

struct guess {
	struct nearest nearest;
	char name[2 * NAME_MAX + 3]; /* the whole name of the nearest */
	const struct pmu *pmu;	     /* only events that can stand between its slashes */
};

static int consider(void *context, const struct catalog_entry *entry)
{
	struct guess *guess = context;
	struct nearest before = guess->nearest;

	if (guess->pmu && (entry->kind == EVENT_SOFTWARE || entry->kind == EVENT_PMU ||
			   entry->kind == EVENT_TRACEPOINT))
		return 0;
	nearest__offer(&guess->nearest, entry->name);
	nearest__offer(&guess->nearest, entry->short_name);
	if (guess->nearest.best[0] &&
	    (!before.best[0] || guess->nearest.distance < before.distance))
		snprintf(guess->name, sizeof(guess->name), "%s", entry->name);
	return 0;
}

int suggest__term(struct catalog *catalog, const struct pmu *pmu, const char *name, bool has_event,
		  struct error *err)
{
	struct guess guess = { .nearest.typed = name, .pmu = pmu };

	terms__offer(pmu, &guess.nearest);
	if (has_event) {
		error__usage(err, "'%s' is not a term of '%s', and the event is already named",
			     name, pmu->name);
	} else {
		error__usage(err, "'%s' has no event or term '%s'", pmu->name, name);
		listing__for_each(event, &pmu->events)
			nearest__offer(&guess.nearest, event);
		if (pmu->core)
			catalog__walk(catalog, consider, &guess);
	}
	if (guess.nearest.best[0])
		return error__cure(err, "Did you mean '%s'?", guess.nearest.best);
	return error__cure(err, "%s/format has its terms, and " SEE_LIST, pmu->directory);
}

/* Returns 0 unless the name is near that of a PMU, or of one that this machine lacks. */
static int suggest_pmu(const struct pmus *pmus, const char *name, struct error *err)
{
	struct nearest nearest = { .typed = name };

	error__usage(err, "this machine has no PMU '%s'", name);
	if (!strncasecmp(name, "cpu", 3) && (!name[3] || name[3] == '_')) {
		if (!pmus->nr_cores)
			return error__cure(err,
					   "It has no hardware counters, as is common in virtual "
					   "machines. Use cycles or cpu-clock.");
		return error__cure(err, "Its CPUs have '%s'%s%.200s%s.", pmus->items[0].name,
				   pmus->nr_cores > 1 ? " and '" : "",
				   pmus->nr_cores > 1 ? pmus->items[1].name : "",
				   pmus->nr_cores > 1 ? "'" : "");
	}
	pmus__for_each(pmu, pmus)
		nearest__offer(&nearest, pmu->name);
	return nearest.best[0] ? error__cure(err, "Did you mean '%s'?", nearest.best) : 0;
}

/* "cycles:x" parses as a name in two parts. Returns the length of the first if it is an event. */
static size_t event_before_colon(const struct pmus *pmus, const char *name)
{
	char first[SPEC_MAX_NAME + 1];
	size_t length = strcspn(name, ":");
	bool known;

	snprintf(first, sizeof(first), "%.*s", (int)length, name);
	known = generic__find(first, &(struct generic_event){ 0 }) ||
		(length > 1 && *first == 'r' &&
		 strspn(first + 1, "0123456789abcdef") == length - 1);
	pmus__for_each(pmu, pmus)
		known |= pmu->core && listing__find(&pmu->events, first);
	return known && name[length] ? length : 0;
}

static int explain(struct catalog *catalog, const struct spec_event *event,
		   const char *vendor_reason, struct error *err)
{
	const char *name = event->name, *colon = strchr(name, ':');
	struct guess guess = { .nearest.typed = name };

	if (colon && colon[1] != ':' && !vendor_reason && catalog__find_tracefs(catalog, err))
		return error__prefix(err, "cannot look up '%s'", name);
	if (pmus__find(&catalog->pmus, name)) {
		error__usage(err, "'%s' is a PMU, not an event", name);
		return error__cure(err, "Put an event or terms between slashes: '%s/.../'.", name);
	}
	if (event->has_terms && suggest_pmu(&catalog->pmus, name, err))
		return -err->code;

	if (vendor_reason)
		error__usage(err, "libpfm4 refuses '%s': %s", name, vendor_reason);
	else if (colon && strpbrk(name, "*?["))
		error__usage(err, "no tracepoint matches '%s'", name);
	else
		error__usage(err, "unknown event%s '%s'", event->has_terms ? " or PMU" : "", name);
	catalog__walk(catalog, consider, &guess);
	if (guess.name[0])
		return error__cure(err, "Did you mean '%s'?", guess.name);
	if (!catalog__pfm(catalog))
		return error__cure(err, SEE_LIST " The CPU maker's names need libpfm4.");
	return error__cure(err, SEE_LIST);
}

int suggest__event(struct catalog *catalog, const struct spec *spec, const struct spec_event *event,
		   const char *vendor_reason, struct error *err)
{
	size_t length = event_before_colon(&catalog->pmus, event->name);

	if (length) {
		error__usage(err, "'%s' is not a set of modifiers", event->name + length + 1);
		error__cure(err, MODIFIER_HELP);
		return spec__point(spec, strchr(spec->text + event->at, ':') + 1 - spec->text, err);
	}
	explain(catalog, event, vendor_reason, err);
	return spec__point(spec, event->at, err);
}
