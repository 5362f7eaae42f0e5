// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/catalog.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/cleanup.h"
#include "record/plan/common_metrics.h"
#include "record/plan/generic.h"
#include "system/host/stand_in.h"

struct walk {
	catalog_fn *visit;
	void *context;
	const struct pmus *pmus;
	bool any_pmu; /* and not only those that are here */
};

int catalog__open(struct catalog *catalog, const char *root, const char *cpuid, struct error *err)
{
	*catalog = (struct catalog){ .root = root, .stands_in = cpuid };
	if (!cpuid)
		return pmus__load(&catalog->pmus, root) ? error__oom(err) : 0;
	if (vendor__of_id(&catalog->vendor, cpuid, err))
		return -err->code;
	if (common_metrics__add(catalog->vendor) || stand_in__pmus(&catalog->pmus, catalog->vendor))
		return error__oom(err);
	return 0;
}

void catalog__release(struct catalog *catalog)
{
	pmus__release(&catalog->pmus);
	vendor__free(TAKE_PTR(catalog->vendor));
	pfm__close(TAKE_PTR(catalog->pfm));
}

int catalog__find_tracefs(struct catalog *catalog, struct error *err)
{
	int ret = catalog->tracefs[0] ? 0 : tracefs__find(catalog->root, catalog->tracefs, err);

	if (ret)
		catalog->tracefs[0] = '\0';
	return ret;
}

const struct vendor *catalog__vendor(struct catalog *catalog)
{
	if (catalog->vendor)
		return catalog->vendor;
	catalog->vendor = vendor__of_host(catalog->root, &catalog->pmus);
	if (catalog->vendor && common_metrics__add(catalog->vendor))
		vendor__free(TAKE_PTR(catalog->vendor));
	return catalog->vendor;
}

const struct pfm *catalog__pfm(struct catalog *catalog)
{
	if (!catalog->pfm && !catalog->stands_in)
		catalog->pfm = pfm__open();
	return catalog->pfm;
}

/* The kernel gives that one name to a different cache on each maker's CPUs. */
static const char *describe_cache_misses(const struct pmus *pmus)
{
	static const char *const by_terms[][2] = {
		{ "event=0x2e,umask=0x41", "Misses of the last-level cache, prefetches included" },
		{ "event=0x64,umask=0x09", "Misses of the L2 cache, which the L3 may still serve" },
		{ "event=0x7e,umask=0x07", "Misses of the L2 cache, which an L3 may still serve" },
	};
	char terms[PMU_TEXT_MAX];

	if (pmus->nr_cores && !strncmp(pmus->items->name, "armv", strlen("armv")))
		return "Refills of the L1 data cache, most of which the L2 serves";
	if (!pmus->nr_cores || !pmu__event(pmus->items, "cache-misses", terms))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(by_terms); i++)
		if (!strcmp(terms, by_terms[i][0]))
			return by_terms[i][1];
	return "Misses of a cache that this CPU's manual names";
}

static int walk_generic(const struct walk *walk, enum event_kind kind, uint32_t type)
{
	struct generic_event event;
	int ret = 0;

	for (size_t index = 0; !ret && generic__next(&index, &event);) {
		struct catalog_entry entry = { .kind = kind,
					       .name = event.name,
					       .short_name = event.name,
					       .type = type,
					       .config = event.config };

		if (type == PERF_TYPE_HARDWARE && !strcmp(event.name, "cache-misses"))
			entry.description = describe_cache_misses(walk->pmus);
		if (event.type == type)
			ret = walk->visit(walk->context, &entry);
	}
	return ret;
}

static int walk_pmu(const struct walk *walk, const struct pmu *pmu)
{
	char name[2 * NAME_MAX + 3], terms[PMU_TEXT_MAX];
	int ret = 0;

	listing__for_each(file, &pmu->events) {
		struct catalog_entry entry = {
			.kind = EVENT_PMU, .name = name, .short_name = file, .description = terms
		};

		snprintf(name, sizeof(name), "%s/%s/", pmu->name, file);
		if (!ret && pmu__event(pmu, file, terms))
			ret = walk->visit(walk->context, &entry);
	}
	return ret;
}

static int visit_pfm(void *context, const char *name, const char *description)
{
	const struct walk *walk = context;
	struct catalog_entry entry = {
		.kind = EVENT_VENDOR, .name = name, .short_name = name, .description = description
	};

	return walk->visit(walk->context, &entry);
}

static bool has_pmu(const struct walk *walk, const char *name)
{
	pmus__for_each(pmu, walk->pmus)
		if (vendor__names_pmu(name, pmu))
			return true;
	return walk->any_pmu;
}

static int walk_vendor(const struct walk *walk, const struct vendor *vendor)
{
	const char *pmu = NULL;
	bool here = false;
	int ret = 0;

	for (size_t i = 0; i < vendor->nr_events && !ret; i++) {
		const struct vendor_event *event = &vendor->events[i];
		struct catalog_entry entry = { .kind = EVENT_VENDOR,
					       .name = event->name,
					       .short_name = event->name,
					       .description = event->description,
					       .pmu = event->pmu };

		/* The table has each PMU's events together. */
		if (!pmu || strcmp(pmu, event->pmu) != 0)
			here = has_pmu(walk, pmu = event->pmu);
		ret = here ? walk->visit(walk->context, &entry) : 0;
	}
	return ret;
}

static int visit_metric(const struct walk *walk, const struct vendor_metric *metric)
{
	struct catalog_entry entry = { .kind = EVENT_METRIC,
				       .name = metric->name,
				       .short_name = metric->name,
				       .description = metric->description,
				       .pmu = metric->pmu,
				       .metric = metric };

	return walk->visit(walk->context, &entry);
}

static int visit_group(const struct walk *walk, const struct vendor_group *group)
{
	struct catalog_entry entry = { .kind = EVENT_METRIC_GROUP,
				       .name = group->name,
				       .short_name = group->name,
				       .description = group->description };

	return walk->visit(walk->context, &entry);
}

static int walk_metrics(const struct walk *walk, const struct vendor *vendor)
{
	bool has_counters = walk->pmus->nr_cores;
	int ret = 0;

	for (size_t i = 0; i < vendor->nr_metrics && !ret; i++)
		if (has_counters || metric__is_common(&vendor->metrics[i]))
			ret = visit_metric(walk, &vendor->metrics[i]);
	for (size_t i = 0; has_counters && i < vendor->nr_groups && !ret; i++)
		ret = visit_group(walk, &vendor->groups[i]);
	return ret;
}

static int visit_tracepoint(void *context, const struct tracepoint *tracepoint)
{
	const struct walk *walk = context;
	char name[2 * NAME_MAX + 2];
	struct catalog_entry entry = { .kind = EVENT_TRACEPOINT,
				       .name = name,
				       .short_name = tracepoint->name };

	snprintf(name, sizeof(name), "%s:%s", tracepoint->system, tracepoint->name);
	return walk->visit(walk->context, &entry);
}

int catalog__walk(struct catalog *catalog, catalog_fn *visit, void *context)
{
	struct walk walk = { visit, context, &catalog->pmus, catalog->stands_in };
	const struct vendor *vendor = catalog__vendor(catalog);
	struct error ignored;
	int ret;

	if (!vendor)
		return -ENOMEM;
	ret = walk_generic(&walk, EVENT_HARDWARE, PERF_TYPE_HARDWARE);
	ret = ret ?: walk_generic(&walk, EVENT_CACHE, PERF_TYPE_HW_CACHE);
	ret = ret ?: walk_generic(&walk, EVENT_SOFTWARE, PERF_TYPE_SOFTWARE);
	pmus__for_each(pmu, &catalog->pmus)
		ret = ret ?: walk_pmu(&walk, pmu);
	ret = ret ?: walk_vendor(&walk, vendor);
	/* libpfm4 goes by the CPU's model, and so has names even where no PMU would take them. */
	if (!ret && !vendor->nr_events && catalog->pmus.nr_cores && catalog__pfm(catalog))
		ret = pfm__walk(catalog->pfm, visit_pfm, &walk);
	if (!ret && !catalog__find_tracefs(catalog, &ignored))
		ret = tracefs__walk(catalog->tracefs, "*", "*", visit_tracepoint, &walk);
	return ret ?: walk_metrics(&walk, vendor);
}
