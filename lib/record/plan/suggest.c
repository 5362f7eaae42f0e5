// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/suggest.h"

#include <string.h>

#include "record/plan/generic.h"
#include "record/plan/terms.h"

#define NO_STAND_IN "--cpuid cannot check the PMUs outside the cores: use --dry-run on that host."

struct guess {
	struct nearest nearest;
	char name[2 * NAME_MAX + 3]; /* the whole name of the nearest */
	const struct pmu *pmu;	     /* only events that can stand between its slashes */
};

static int see_list(struct catalog *catalog, const char *before, struct error *err)
{
	const struct vendor *vendor = catalog__vendor(catalog);

	if (catalog->stands_in)
		return error__cure(err, "%s'perfrecd-ctl events --cpuid %s' lists the events.",
				   before, vendor->cpuid);
	return error__cure(err, "%s'perfrecd-ctl events' lists the events of this machine.%s",
			   before,
			   vendor && !vendor->nr_events && !catalog__pfm(catalog) ?
				   " The CPU maker's names need libpfm4." :
				   "");
}

static bool is_of_pmu(const struct catalog_entry *entry, const struct pmu *pmu)
{
	if (entry->kind == EVENT_VENDOR)
		return vendor__names_pmu(entry->pmu ?: "", pmu);
	return pmu->core && entry->kind < EVENT_SOFTWARE;
}

static int consider(void *context, const struct catalog_entry *entry)
{
	struct guess *guess = context;
	struct nearest before = guess->nearest;

	if (entry->kind >= EVENT_METRIC || (guess->pmu && !is_of_pmu(entry, guess->pmu)))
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
	const struct vendor *vendor = catalog__vendor(catalog);
	const struct vendor_event *other = vendor ? vendor__event(vendor, name, NULL) : NULL;
	struct guess guess = { .nearest.typed = name, .pmu = pmu };
	char hint[PATH_MAX];

	terms__offer(pmu, &guess.nearest);
	if (has_event) {
		error__usage(err, "'%s' is not a term of '%s', and the event is already named",
			     name, pmu->name);
	} else {
		error__usage(err, "'%s' has no event or term '%s'", pmu->name, name);
		if (other)
			return error__cure(err, "It is an event of %s.",
					   *other->pmu ? other->pmu : "the cores");
		listing__for_each(event, &pmu->events)
			nearest__offer(&guess.nearest, event);
		catalog__walk(catalog, consider, &guess);
	}
	if (guess.nearest.best[0])
		return error__cure(err, "Did you mean '%s'?", guess.nearest.best);
	snprintf(hint, sizeof(hint), "%s/format has its terms, and ", pmu->directory);
	return see_list(catalog, hint, err);
}

/* Returns 0 unless the name is near that of a PMU, or of one that this machine lacks. */
static int suggest_pmu(const struct catalog *catalog, const char *name, struct error *err)
{
	const struct pmus *pmus = &catalog->pmus;
	struct nearest nearest = { .typed = name };

	if (catalog->stands_in)
		error__usage(err, "--cpuid knows no PMU '%s' for that CPU", name);
	else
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
	pmus__for_each(pmu, pmus) {
		if (*name && vendor__names_pmu(name, pmu))
			return error__cure(err, "Say which of them, such as '%s'.", pmu->name);
		nearest__offer(&nearest, pmu->name);
	}
	if (nearest.best[0])
		return error__cure(err, "Did you mean '%s'?", nearest.best);
	return catalog->stands_in &&
			       (!strncasecmp(name, "uncore_", 7) || !strncasecmp(name, "amd_", 4)) ?
		       error__cure(err, NO_STAND_IN) :
		       0;
}

/* Returns 0 unless the CPU's table has the name, but not as an event of a PMU that is here. */
static int explain_vendor(struct catalog *catalog, const char *name, struct error *err)
{
	const struct vendor *vendor = catalog__vendor(catalog);
	const struct vendor_event *event = vendor ? vendor__event(vendor, name, NULL) : NULL;

	if (event) {
		error__usage(err, "'%s' needs the PMU '%s', which is not here", event->name,
			     event->pmu);
		return error__cure(err, "%s",
				   catalog->stands_in ?
					   NO_STAND_IN :
					   "Virtual machines seldom have it, and its driver may be "
					   "a module that is not loaded.");
	}
	if (!vendor || !vendor__metric(vendor, name, NULL))
		return 0;
	error__usage(err, "'%s' is a metric, not an event", name);
	return error__cure(err, "Give it to -M.");
}

/* "cycles:x" parses as a name in two parts. Returns the length of the first if it is an event. */
static size_t event_before_colon(struct catalog *catalog, const char *name)
{
	const struct vendor *vendor = catalog__vendor(catalog);
	char first[SPEC_MAX_NAME + 1];
	size_t length = strcspn(name, ":");
	bool known;

	snprintf(first, sizeof(first), "%.*s", (int)length, name);
	known = generic__find(first, &(struct generic_event){ 0 }) ||
		(length > 1 && *first == 'r' &&
		 strspn(first + 1, "0123456789abcdef") == length - 1);
	known |= vendor && strchr(first, '.') && vendor__event(vendor, first, NULL);
	pmus__for_each(pmu, &catalog->pmus)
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
	if (explain_vendor(catalog, name, err) ||
	    (event->has_terms && suggest_pmu(catalog, name, err)))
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
	return see_list(catalog, "", err);
}

int suggest__event(struct catalog *catalog, const struct spec *spec, const struct spec_event *event,
		   const char *vendor_reason, struct error *err)
{
	size_t length = event_before_colon(catalog, event->name);

	if (length) {
		error__usage(err, "'%s' is not a set of modifiers", event->name + length + 1);
		error__cure(err, MODIFIER_HELP);
		return spec__point(spec, strchr(spec->text + event->at, ':') + 1 - spec->text, err);
	}
	explain(catalog, event, vendor_reason, err);
	return spec__point(spec, event->at, err);
}
