// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/catalog.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/cleanup.h"
#include "record/plan/common_metrics.h"
#include "record/plan/generic.h"

struct walk {
	catalog_fn *visit;
	void *context;
	const struct pmus *pmus;
};

int catalog__open(struct catalog *catalog, const char *root, struct error *err)
{
	*catalog = (struct catalog){ .root = root };
	return pmus__load(&catalog->pmus, root) ? error__oom(err) : 0;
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
	if (!catalog->pfm)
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

static int visit_vendor(void *context, const char *name, const char *description)
{
	const struct walk *walk = context;
	struct catalog_entry entry = {
		.kind = EVENT_VENDOR, .name = name, .short_name = name, .description = description
	};

	return walk->visit(walk->context, &entry);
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
	struct walk walk = { visit, context, &catalog->pmus };
	struct error ignored;
	int ret = walk_generic(&walk, EVENT_HARDWARE, PERF_TYPE_HARDWARE);

	ret = ret ?: walk_generic(&walk, EVENT_CACHE, PERF_TYPE_HW_CACHE);
	ret = ret ?: walk_generic(&walk, EVENT_SOFTWARE, PERF_TYPE_SOFTWARE);
	pmus__for_each(pmu, &catalog->pmus)
		ret = ret ?: walk_pmu(&walk, pmu);
	/* libpfm4 goes by the CPU's model, and so has names even where no PMU would take them. */
	if (!ret && catalog->pmus.nr_cores && catalog__pfm(catalog))
		ret = pfm__walk(catalog->pfm, visit_vendor, &walk);
	if (!ret && !catalog__find_tracefs(catalog, &ignored))
		ret = tracefs__walk(catalog->tracefs, "*", "*", visit_tracepoint, &walk);
	return ret;
}
