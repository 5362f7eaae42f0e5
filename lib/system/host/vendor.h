/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPU makers' events and metrics, from perf's tables. A table is unpacked only for a while. */
#pragma once

#include "base/cleanup.h"
#include "base/nearest.h"
#include "system/host/cpu_id.h"
#include "system/host/pmu.h"

/*
 * No text is NULL. A pmu is "" where the cores are all alike; otherwise it is perf's name for a
 * PMU or a family of them: cpu_atom, uncore_imc, amd_df, or on big.LITTLE the name in sysfs.
 */

struct vendor_event {
	const char *name; /* in lower case */
	const char *pmu;
	const char *terms; /* "event=0xc0,umask=0x1" */
	const char *description;
	uint32_t counters; /* a mask of the general ones that take it; 0 if it has a fixed one */
};

struct vendor_metric {
	const char *name;
	const char *pmu;
	const char *groups;  /* "A;B" */
	const char *formula; /* perf's MetricExpr */
	const char *unit;    /* perf's ScaleUnit, such as "100%" */
	const char *description;
};

struct vendor_group {
	const char *name;
	const char *description;
};

struct vendor {
	/* On big.LITTLE, these two are of the first kind of core that perf knows. */
	char cpuid[CPU_ID_MAX];
	const char *model; /* perf's name, such as "sapphirerapids"; "" if perf has no table */
	struct vendor_event *events;
	struct vendor_metric *metrics;
	struct vendor_group *groups;
	size_t nr_events, nr_metrics, nr_groups;
	char **texts; /* that the others point into */
	size_t nr_texts;
};

/* NULL only for lack of memory. The table must not outlive the PMUs. */
struct vendor *vendor__of_host(const char *root, const struct pmus *pmus);
/* For an id that someone typed. It is an error if perf has no table for it. */
int vendor__of_id(struct vendor **vendor, const char *text, struct error *err);
void vendor__free(struct vendor *vendor);
DEFINE_CLEANUP(struct vendor *, vendor__free)

/* Names match in any letter case. pmu is as the table has it, or NULL for any. */
const struct vendor_event *vendor__event(const struct vendor *vendor, const char *name,
					 const char *pmu);
const struct vendor_metric *vendor__metric(const struct vendor *vendor, const char *name,
					   const char *pmu);
const struct vendor_event *vendor__event_on(const struct vendor *vendor, const char *name,
					    const struct pmu *pmu);

bool vendor_metric__is_in(const struct vendor_metric *metric, const char *group);

/* These offer the names of metrics and their groups. The second gives 0 or -ENOMEM. */
void vendor__offer_metrics(const struct vendor *vendor, struct nearest *nearest);
int vendor__offer_all_metrics(struct nearest *nearest);

/* Whether a table's name covers the PMU: "uncore_imc" does uncore_imc_3, and "" any core PMU. */
bool vendor__names_pmu(const char *name, const struct pmu *pmu);
/* perf's strcmp_cpuid_str(). */
bool vendor__is_cpu(const struct vendor *vendor, const char *pattern);
