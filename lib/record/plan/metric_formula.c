// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/metric_formula.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "perfdata/metric.h"
#include "record/plan/request.h"

#define CPU_FOLDER "%s/sys/devices/system/cpu/"

/* What a formula names, and what is recorded for it. */
static const char *const stand_ins[][2] = {
	/* The generic events are the same counters, which queries know and other metrics share. */
	{ "cpu_clk_unhalted.thread", "cycles" },
	{ "cpu_clk_unhalted.core", "cycles" },
	{ "ls_not_halted_cyc", "cycles" },
	{ "cpu_cycles", "cycles" },
	{ "inst_retired.any", "instructions" },
	{ "ex_ret_instr", "instructions" },
	{ "inst_retired", "instructions" },
	/* Intel's top-down register can only be read, but general counters count the same. */
	{ "slots", "topdown.slots_p" },
	{ "topdown.slots", "topdown.slots_p" },
	{ "topdown-retiring", "uops_retired.slots" },
	{ "topdown-fe-bound", "idq_uops_not_delivered.core" },
	{ "topdown-be-bound", "topdown.backend_bound_slots" },
	{ "topdown-bad-spec",
	  "slots - (topdown\\-fe\\-bound + topdown\\-retiring + topdown\\-be\\-bound)" },
	{ "topdown-heavy-ops", "uops_retired.heavy" },
	{ "topdown-br-mispredict", "topdown.br_mispredict_slots" },
	{ "topdown-mem-bound", "topdown.memory_bound_slots" },
	{ "topdown-fetch-lat", "6 * idq_uops_not_delivered.cycles_0_uops_deliv.core" },
	{ "tsc", "msr@tsc@" },
	{ "#system_tsc_freq", "msr@tsc@ / cpu\\-clock * 1e9" },
	/* A function runs on one thread of a core. */
	{ "#core_wide", "1 - #smt_on" },
};

struct compiler {
	struct catalog *catalog;
	const struct options *options;
	const char *pmu; /* of the metric in hand, for the events that name none */
};

/* Of "pmu/event,terms/modifiers", "event/terms/modifiers" or "event:modifiers". */
struct formula_event {
	char pmu[FORMULA_MAX_NAME + 1]; /* as the tables name it */
	char body[FORMULA_MAX_NAME + 1];
	const char *modifiers;
};

static struct formula_event split_event(const struct compiler *c, const char *name)
{
	int head = (int)strcspn(name, "/:"), terms = 0;
	struct formula_event event = { .modifiers = name + head + !!name[head] };
	const struct vendor *vendor = c->catalog->vendor;
	const struct vendor_event *known;

	if (name[head] == '/') {
		terms = (int)strcspn(event.modifiers, "/");
		event.modifiers += terms + strspn(event.modifiers + terms, "/:");
	}
	snprintf(event.body, sizeof(event.body), "%.*s", head, name);
	known = vendor__event(vendor, event.body, c->pmu) ?:
							    vendor__event(vendor, event.body, NULL);
	if (terms && !known) {
		snprintf(event.pmu, sizeof(event.pmu), "%s",
			 strcmp(event.body, "cpu") ? event.body : c->pmu);
		snprintf(event.body, sizeof(event.body), "%.*s", terms, name + head + 1);
		return event;
	}
	snprintf(event.pmu, sizeof(event.pmu), "%s", known ? known->pmu : c->pmu);
	if (terms)
		snprintf(event.body, sizeof(event.body), "%.*s,%.*s", head, name, terms,
			 name + head + 1);
	return event;
}

/* Formulas leave out the "uncore_". */
static bool is_on(const struct formula_event *event, const struct pmu *pmu)
{
	char name[sizeof("uncore_") + sizeof(event->pmu)];

	snprintf(name, sizeof(name), "uncore_%s", event->pmu);
	return vendor__names_pmu(event->pmu, pmu) || vendor__names_pmu(name, pmu);
}

/* Queries add up the events of one name on all kinds of core, so these get a name each. */
static int name_on(const struct compiler *c, struct formula *formula,
		   const struct formula_event *event, const char *pmu, bool is_core,
		   struct error *err)
{
	autobuf struct buf text = { 0 };

	buf__printf(&text, "%s/%s", pmu, event->body);
	if (is_core && c->catalog->pmus.nr_cores > 1)
		buf__printf(&text, ",name='%s@%s@%s'", pmu, event->body, event->modifiers);
	for (size_t i = 0; i < text.size; i++)
		text.data[i] = tolower(text.data[i]);
	buf__printf(&text, "/%s", event->modifiers);
	return text.failed ? error__oom(err) : formula__name(formula, (char *)text.data, err);
}

/* An event that several PMUs have is their sum. */
static int add_event(const struct compiler *c, struct formula *formula, const char *name,
		     const struct formula_event *event, struct error *err)
{
	int nothing = formula__number(formula, 0, err), sum = nothing;

	if (!*event->pmu && !strchr(name, '/'))
		return formula__name(formula, name, err);
	pmus__for_each(pmu, &c->catalog->pmus)
		if (is_on(event, pmu))
			sum = formula__apply(formula, '+', sum,
					     name_on(c, formula, event, pmu->name, pmu->core, err),
					     err);
	return sum != nothing ?
		       sum :
		       name_on(c, formula, event, *event->pmu ? event->pmu : "cpu", false, err);
}

/* Each core, die or package has one CPU that is the first in its list. */
static double count_parts(const char *root, const char *part)
{
	struct cpus online = { 0 };
	char list[PMU_TEXT_MAX];
	int count = 0;

	cpus__online(root, &online);
	cpus__for_each(cpu, &online)
		count += !part || (!io__read_line(list, sizeof(list),
						  CPU_FOLDER "cpu%d/topology/%s_cpus_list", root,
						  cpu, part) &&
				   strtol(list, NULL, 10) == cpu);
	return count ?: NAN;
}

static double find_fact(const struct compiler *c, const char *name)
{
	static const char *const parts[][2] = { { "#num_cores", "core" },
						{ "#num_dies", "die" },
						{ "#num_packages", "package" },
						{ "#num_cpus_online", NULL } };
	const char *root = c->catalog->root;
	char text[PMU_TEXT_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (!strcasecmp(name, parts[i][0]))
			return count_parts(root, parts[i][1]);
	if (!strcasecmp(name, "#smt_on"))
		return !io__read_line(text, sizeof(text), CPU_FOLDER "smt/active", root) &&
		       *text == '1';
	if (!strcasecmp(name, "#has_pmem"))
		return !access(PATH_IN(root, "sys/firmware/acpi/tables/NFIT"), F_OK);
	pmus__for_each(pmu, &c->catalog->pmus)
		if (!strcasecmp(name, "#slots") && vendor__names_pmu(c->pmu, pmu) &&
		    !pmu__read(pmu, "caps", "slots", text))
			return strtod(text, NULL) ?: NAN;
	return NAN;
}

static int call(const struct compiler *c, struct formula *formula, const char *function,
		const char *name, struct error *err)
{
	struct formula_event event = split_event(c, name);
	autorequests struct requests found = { 0 };
	int count = 0;

	if (!strcmp(function, "strcmp_cpuid_str"))
		return formula__number(formula, vendor__is_cpu(c->catalog->vendor, name), err);
	if (!strcmp(function, "has_event"))
		return formula__number(
			formula, !requests__parse(&found, name, c->options, c->catalog, err), err);
	if (strcmp(function, "source_count") != 0)
		return error__set(err, EINVAL, "its formula has the unknown function %s", function);
	pmus__for_each(pmu, &c->catalog->pmus)
		count += is_on(&event, pmu);
	return formula__number(formula, count ?: 1, err);
}

static int resolve(void *context, struct formula *formula, const char *function, const char *name,
		   struct error *err)
{
	const struct compiler *c = context;
	const struct vendor_metric *metric = vendor__metric(c->catalog->vendor, name, c->pmu);
	struct formula_event event = split_event(c, name);
	double fact;

	if (*function)
		return call(c, formula, function, name, err);
	/* Some metrics are named as an event is, such as Elkhart Lake's "Instructions". */
	if (metric && !strcmp(metric->name, name) && !vendor__event(c->catalog->vendor, name, NULL))
		return formula__parse(formula, metric->formula, resolve, context, err);
	for (size_t i = 0; i < ARRAY_SIZE(stand_ins) && !*event.modifiers; i++)
		if (!strcasecmp(event.body, stand_ins[i][0]) && strcmp(event.pmu, "msr") != 0)
			return formula__parse(
				formula, stand_ins[i][1], resolve,
				&(struct compiler){ c->catalog, c->options, event.pmu }, err);
	if (*name != '#' && strcmp(name, DURATION_NAME) != 0)
		return add_event(c, formula, name, &event, err);
	fact = find_fact(c, name);
	return isnan(fact) ? formula__name(formula, name, err) :
			     formula__number(formula, fact, err);
}

int metric_formula__write(const struct vendor_metric *metric, struct catalog *catalog,
			  const struct options *options, struct buf *out, struct error *err)
{
	struct compiler compiler = { catalog, options, metric->pmu };
	autoformula struct formula formula = { 0 };
	int step = formula__parse(&formula, metric->formula, resolve, &compiler, err);

	if (step >= 0)
		step = formula__apply(
			&formula, '*', step,
			formula__number(&formula, strtod(metric->unit, NULL) ?: 1, err), err);
	if (step < 0)
		return step;
	formula__print(&formula, step, out);
	return out->failed ? error__oom(err) : 0;
}

const char *metric_formula__unit(const struct vendor_metric *metric)
{
	char *unit;

	strtod(metric->unit, &unit);
	return *unit == '%' || !strncmp(unit, "percent", strlen("percent")) ? "%" : unit;
}
