/* SPDX-License-Identifier: GPL-2.0-only */
/* Every event and metric that a machine has a name for, and the places that the names come from. */
#pragma once

#include "system/host/pfm.h"
#include "system/host/pmu.h"
#include "system/host/tracefs.h"
#include "system/host/vendor.h"

struct catalog {
	struct pmus pmus;
	const char *root;
	bool stands_in;		/* for a CPU that is not here */
	char tracefs[PATH_MAX]; /* empty until catalog__find_tracefs() has found it */
	struct vendor *vendor;
	struct pfm *pfm;
};

#define autocatalog __attribute__((cleanup(catalog__release)))

/*
 * root is "" for this host. With a cpuid, which may be NULL, only tracepoints come from there.
 * Release the catalog even on failure.
 */
int catalog__open(struct catalog *catalog, const char *root, const char *cpuid, struct error *err);
void catalog__release(struct catalog *catalog);

int catalog__find_tracefs(struct catalog *catalog, struct error *err);
/* Unpacks the CPU's table at the first call. It is empty if perf has none, and NULL for ENOMEM. */
const struct vendor *catalog__vendor(struct catalog *catalog);
/* Loads libpfm4 at the first call. NULL if it is not installed, or the CPU is not here. */
const struct pfm *catalog__pfm(struct catalog *catalog);

enum event_kind {
	EVENT_HARDWARE,
	EVENT_CACHE,
	EVENT_SOFTWARE,
	EVENT_PMU,
	EVENT_VENDOR,
	EVENT_TRACEPOINT,
	EVENT_METRIC,
	EVENT_METRIC_GROUP,
	NR_EVENT_KINDS
};

struct catalog_entry {
	enum event_kind kind;
	const char *name;		    /* as -e or -M takes it */
	const char *short_name;		    /* without its PMU or system */
	const char *description;	    /* a PMU event's terms, or what it counts, or NULL */
	const char *pmu;		    /* as in struct vendor, or NULL */
	const struct vendor_metric *metric; /* or NULL */
	uint32_t type;			    /* these two are set for the generic events */
	uint64_t config;
};

/* Returns 0 to go on; anything else ends the walk and is returned. */
typedef int catalog_fn(void *context, const struct catalog_entry *entry);
/* Visits the kinds in order, leaving out those whose source is not there. */
int catalog__walk(struct catalog *catalog, catalog_fn *visit, void *context);
