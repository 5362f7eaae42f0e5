// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl events: the events that this machine has. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "ctl/common/ctl.h"
#include "record/capture/probe.h"
#include "record/plan/catalog.h"
#include "record/spec/values.h"

static const char *const kinds[NR_EVENT_KINDS] = {
	[EVENT_HARDWARE] = "hardware", [EVENT_CACHE] = "cache",	  [EVENT_SOFTWARE] = "software",
	[EVENT_PMU] = "pmu",	       [EVENT_VENDOR] = "vendor", [EVENT_TRACEPOINT] = "tracepoint",
};

struct search {
	const char *pattern;
	int kind; /* that the pattern names, or -1 */
	json_t *found;
};

static bool is_wanted(const struct search *search, const struct catalog_entry *entry)
{
	if (search->kind >= 0)
		return (int)entry->kind == search->kind;
	return strcasestr(entry->name, search->pattern) ||
	       !fnmatch(search->pattern, entry->name, FNM_CASEFOLD) ||
	       !fnmatch(search->pattern, entry->short_name, FNM_CASEFOLD);
}

static int collect(void *context, const struct catalog_entry *entry)
{
	const struct search *search = context;

	if (!is_wanted(search, entry) ||
	    (entry->kind <= EVENT_SOFTWARE && probe__lacks(entry->type, entry->config)))
		return 0;
	return json_array_append_new(search->found,
				     json_pack("{so ss so*}", "name", json__text(entry->name),
					       "kind", kinds[entry->kind], "description",
					       json__text(entry->description)));
}

static void print_table(const json_t *found)
{
	const json_t *event;
	size_t i;

	json_array_foreach(found, i, event) {
		const char *description = json__string(event, "description");

		printf("%-44s %-*s%s\n", PRINTABLE(json__string(event, "name")),
		       *description ? 9 : 0, json__string(event, "kind"), PRINTABLE(description));
	}
}

/* Says which kinds are missing from the list, unless the pattern asks for another. */
static void note_gaps(struct catalog *catalog, int kind)
{
	struct error why;

	if (!catalog->pmus.nr_cores && kind != EVENT_SOFTWARE && kind != EVENT_TRACEPOINT)
		ctl__notice(
			"this machine has no hardware counters; cycles is sampled as cpu-clock");
	else if ((kind < 0 || kind == EVENT_VENDOR) && !catalog__pfm(catalog))
		ctl__notice("the CPU maker's names are not listed: install libpfm4");
	if ((kind < 0 || kind == EVENT_TRACEPOINT) && catalog__find_tracefs(catalog, &why))
		ctl__print_error(&why);
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autojson json_t *found = json_array(), *all = json_pack("{sO}", "events", found);
	struct search search = { argc ? values__trim(argv[0]) : "", -1, found };
	autocatalog struct catalog catalog;

	if (catalog__open(&catalog, "", err))
		return -err->code;
	if (search.pattern[0] == '-')
		return error__usage(err, "unknown option '%s'", search.pattern);
	if (argc > 1)
		return error__usage(err, "events takes one pattern, but '%s' follows it", argv[1]);
	for (int kind = 0; kind < NR_EVENT_KINDS; kind++)
		if (!strcasecmp(search.pattern, kinds[kind]))
			search.kind = kind;
	if (!all || catalog__walk(&catalog, collect, &search))
		return error__oom(err);

	if (ctl->json)
		ctl__print_json(all);
	else
		print_table(found);
	fflush(stdout);
	if (!json_array_size(found))
		ctl__notice("no event matches '%s'", search.pattern);
	note_gaps(&catalog, search.kind);
	return 0;
}

VERB(events, .section = VERB_HOST, .arguments = "[PATTERN]",
     .summary = "List the events that this machine has",
     .notes = "  PATTERN                 part of a name, a glob such as 'sched:*', or one of the "
	      "kinds\n"
	      "                          hardware, cache, software, pmu, vendor and tracepoint\n",
     .run = run);
