// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl events: the events and metrics that this machine has, or another CPU. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "ctl/common/ctl.h"
#include "record/capture/probe.h"
#include "record/plan/catalog.h"
#include "record/spec/values.h"

static const char *const kinds[NR_EVENT_KINDS] = {
	[EVENT_HARDWARE] = "hardware", [EVENT_CACHE] = "cache",
	[EVENT_SOFTWARE] = "software", [EVENT_PMU] = "pmu",
	[EVENT_VENDOR] = "vendor",     [EVENT_TRACEPOINT] = "tracepoint",
	[EVENT_METRIC] = "metric",     [EVENT_METRIC_GROUP] = "metricgroup",
};

/* The arrays of the result. The last two hold the last two kinds. */
static const char *const lists[] = { "events", "metrics", "metric_groups" };

struct search {
	const char *cpuid; /* or NULL */
	const char *pattern;
	int kind; /* that the pattern names, or -1 */
	json_t *result;
	size_t nr_found;
};

static const struct option_row options[] = {
	{ "--cpuid ID", option__set_text, offsetof(struct search, cpuid), 0,
	  "those of another CPU, such as GenuineIntel-6-8F-8,\n"
	  "AuthenticAMD-26-2-1 or 0x00000000410fd4f0" },
	{ 0 },
};

static bool depends_on_kernel(int kind)
{
	return (kind >= 0 && kind <= EVENT_SOFTWARE) || kind == EVENT_TRACEPOINT;
}

static json_t *groups_of(const struct vendor_metric *metric)
{
	json_t *groups = json_array();

	for (const char *at = metric->groups; *(at += strspn(at, ";")); at += strcspn(at, ";"))
		json_array_append_new(groups, json_stringn(at, strcspn(at, ";")));
	return groups;
}

static bool is_wanted(const struct search *search, const struct catalog_entry *entry)
{
	if (search->cpuid && depends_on_kernel(entry->kind))
		return false;
	if (search->kind >= 0)
		return (int)entry->kind == search->kind;
	return strcasestr(entry->name, search->pattern) ||
	       !fnmatch(search->pattern, entry->name, FNM_CASEFOLD) ||
	       !fnmatch(search->pattern, entry->short_name, FNM_CASEFOLD) ||
	       (entry->metric && vendor_metric__is_in(entry->metric, search->pattern));
}

static json_t *text_if_any(const char *text)
{
	return text && *text ? json__text(text) : NULL;
}

static int collect(void *context, const struct catalog_entry *entry)
{
	const struct vendor_metric *metric = entry->metric;
	const char *list = lists[MAX((int)entry->kind - EVENT_TRACEPOINT, 0)];
	struct search *search = context;

	if (!is_wanted(search, entry) ||
	    (entry->kind <= EVENT_SOFTWARE && probe__lacks(entry->type, entry->config)))
		return 0;
	search->nr_found++;
	return json_array_append_new(
		json_object_get(search->result, list),
		json_pack("{so ss so* so* so* so* so*}", "name", json__text(entry->name), "kind",
			  kinds[entry->kind], "description", text_if_any(entry->description), "pmu",
			  text_if_any(entry->pmu), "groups", metric ? groups_of(metric) : NULL,
			  "formula", metric ? json__text(metric->formula) : NULL, "unit",
			  metric ? text_if_any(metric->unit) : NULL));
}

static void print_list(const json_t *list)
{
	const json_t *event;
	size_t i;

	json_array_foreach(list, i, event) {
		const char *description = json__string(event, "description");
		const char *pmu = json__string(event, "pmu");

		printf("%-44s %-*s", PRINTABLE(json__string(event, "name")),
		       *description || *pmu ? 8 : 0, json__string(event, "kind"));
		if (*pmu)
			printf(" [%s]", PRINTABLE(pmu));
		printf("%s%s\n", *description ? " " : "", PRINTABLE(description));
	}
}

/* Says whose names these are, and which kinds are missing, unless the pattern asks for another. */
static void note_gaps(struct catalog *catalog, int kind)
{
	const struct vendor *vendor = catalog->vendor;
	bool wants_vendor = kind < 0 || kind == EVENT_VENDOR || kind >= EVENT_METRIC;
	struct error why;

	if (!catalog->pmus.nr_cores && kind != EVENT_SOFTWARE && kind != EVENT_TRACEPOINT)
		ctl__notice(
			"this machine has no hardware counters; cycles is sampled as cpu-clock");
	if (wants_vendor && *vendor->model)
		ctl__notice("the CPU is %s, which perf calls %s", vendor->cpuid, vendor->model);
	else if (wants_vendor)
		ctl__notice("perf's tables have no CPU %s%s", vendor->cpuid,
			    catalog->pmus.nr_cores && !catalog__pfm(catalog) ?
				    "; libpfm4 may have its maker's names, but is not installed" :
				    "");
	if (!catalog->stands_in && (kind < 0 || kind == EVENT_TRACEPOINT) &&
	    catalog__find_tracefs(catalog, &why))
		ctl__print_error(&why);
}

static int read_words(const struct ctl *ctl, struct search *search, int argc, char **argv,
		      struct error *err)
{
	argc = ctl__parse(ctl, search, argc, argv, err);
	if (argc < 0)
		return argc;
	if (argc > 1)
		return error__usage(err, "events takes one pattern, but '%s' follows it", argv[1]);
	if (argc)
		search->pattern = values__trim(argv[0]);
	for (int kind = 0; kind < NR_EVENT_KINDS; kind++)
		if (!strcasecmp(search->pattern, kinds[kind]))
			search->kind = kind;
	if (!search->cpuid || !depends_on_kernel(search->kind))
		return 0;
	error__usage(err, "only a host's kernel can list its %s events", kinds[search->kind]);
	return error__cure(err, "Leave out --cpuid.");
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct search search = { .pattern = "", .kind = -1 };
	autocatalog struct catalog catalog = { 0 };
	autojson json_t *result = NULL;
	const struct vendor *vendor;

	if (read_words(ctl, &search, argc, argv, err) ||
	    catalog__open(&catalog, "", search.cpuid, err))
		return -err->code;
	vendor = catalog__vendor(&catalog);
	if (!vendor)
		return error__oom(err);
	search.result = result =
		json_pack("{so so* s[] s[] s[]}", "cpuid", json__text(vendor->cpuid), "model",
			  text_if_any(vendor->model), lists[0], lists[1], lists[2]);
	if (!result || catalog__walk(&catalog, collect, &search))
		return error__oom(err);

	if (ctl->json)
		ctl__print_json(result);
	for (size_t i = 0; i < ARRAY_SIZE(lists) && !ctl->json; i++)
		print_list(json_object_get(result, lists[i]));
	fflush(stdout);
	if (!search.nr_found)
		ctl__notice("no event matches '%s'", search.pattern);
	note_gaps(&catalog, search.kind);
	return 0;
}

VERB(events, .section = VERB_HOST, .arguments = "[--cpuid ID] [PATTERN]",
     .summary = "List the events and metrics that this machine has",
     .notes = "  PATTERN                 part of a name, a glob such as 'sched:*', a metric group, "
	      "or\n"
	      "                          one of the kinds hardware, cache, software, pmu, vendor,\n"
	      "                          tracepoint, metric and metricgroup\n",
     .options = options, .run = run);
