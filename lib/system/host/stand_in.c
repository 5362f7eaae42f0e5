// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/stand_in.h"

#include <string.h>

#include "base/buf.h"

#define INTEL "GenuineIntel-.*"
#define AMD "AuthenticAMD-.*"
#define ARM "0x.*"

/* Linux numbers all but the first two as it boots, so those numbers are made up. */
static const struct {
	const char *cpus, *name;
	uint32_t type;
	bool core;
} devices[] = {
	{ INTEL "|" AMD, "cpu", PERF_TYPE_RAW, true },
	{ INTEL, "cpu_core", PERF_TYPE_RAW, true },
	{ INTEL, "cpu_atom", 10, true },
	{ ARM, "armv8_pmuv3_0", 8, true },
	{ AMD, "ibs_fetch", 10, false },
	{ AMD, "ibs_op", 11, false },
	{ INTEL "|" AMD, "msr", 9, false },
};

#define X86_FORMAT                                                             \
	" format/umask@config:8-15 format/edge@config:18 format/inv@config:23" \
	" format/cmask@config:24-31"

/* The files of sysfs, as " PATH@TEXT". Of two with one path, the first holds. */
static const struct {
	const char *cpus;
	const char *pmu;     /* "" for those of the cores */
	const char *witness; /* an event that the table has for just those PMUs, or NULL */
	const char *files;
} parts[] = {
	{ INTEL, "", NULL,
	  X86_FORMAT " format/event@config:0-7 format/pc@config:19 format/any@config:21"
		     " format/in_tx@config:32 format/in_tx_cp@config:33"
		     " format/offcore_rsp@config1:0-63 format/ldlat@config1:0-15"
		     " format/frontend@config1:0-23"
		     " events/cpu-cycles@event=0x3c events/instructions@event=0xc0"
		     " events/ref-cycles@event=0x00,umask=0x03"
		     " events/cache-references@event=0x2e,umask=0x4f"
		     " events/cache-misses@event=0x2e,umask=0x41"
		     " events/branch-instructions@event=0xc4 events/branch-misses@event=0xc5" },
	{ INTEL, "", "topdown.slots",
	  " events/slots@event=0x00,umask=0x4"
	  " events/topdown-retiring@event=0x00,umask=0x80"
	  " events/topdown-bad-spec@event=0x00,umask=0x81"
	  " events/topdown-fe-bound@event=0x00,umask=0x82"
	  " events/topdown-be-bound@event=0x00,umask=0x83" },
	{ INTEL, "", "topdown.memory_bound_slots",
	  " events/topdown-heavy-ops@event=0x00,umask=0x84"
	  " events/topdown-br-mispredict@event=0x00,umask=0x85"
	  " events/topdown-fetch-lat@event=0x00,umask=0x86"
	  " events/topdown-mem-bound@event=0x00,umask=0x87"
	  " events/mem-loads-aux@event=0x03,umask=0x82" },
	{ INTEL, "", "mem_trans_retired.store_sample", " events/mem-stores@event=0xcd,umask=0x2" },
	{ INTEL, "", "mem_trans_retired.precise_store", " events/mem-stores@event=0xcd,umask=0x2" },
	{ INTEL, "", "mem_trans_retired.load_latency_gt_4",
	  " events/mem-loads@event=0xcd,umask=0x1,ldlat=3 "
	  "events/mem-stores@event=0xd0,umask=0x82" },
	{ INTEL, "", "mem_uops_retired.load_latency_gt_4",
	  " events/mem-loads@event=0xd0,umask=0x5,ldlat=3 events/mem-stores@event=0xd0,umask=0x6" },
	{ AMD, "", NULL,
	  X86_FORMAT " format/event@config:0-7,32-35"
		     " events/cpu-cycles@event=0x76 events/instructions@event=0xc0"
		     " events/cache-references@event=0x60,umask=0xff"
		     " events/cache-misses@event=0x64,umask=0x09"
		     " events/branch-instructions@event=0xc2 events/branch-misses@event=0xc3" },
	{ AMD, "ibs_fetch", NULL, " format/rand_en@config:57 format/l3missonly@config:59" },
	{ AMD, "ibs_op", NULL, " format/cnt_ctl@config:19 format/l3missonly@config:16" },
	{ INTEL "|" AMD, "msr", NULL,
	  " format/event@config:0-63 events/tsc@event=0x00 events/aperf@event=0x01"
	  " events/mperf@event=0x02" },
	{ INTEL, "msr", NULL, " events/smi@event=0x04" },
	{ ARM, "", NULL,
	  " format/event@config:0-15 format/long@config1:0"
	  " events/l1d_cache_refill@event=0x0003 events/l1d_cache@event=0x0004"
	  " events/inst_retired@event=0x0008 events/br_mis_pred@event=0x0010"
	  " events/cpu_cycles@event=0x0011 events/br_pred@event=0x0012" },
	/* Neoverse N2; V1 and V2; AmpereOne. */
	{ "0x0*41.fd49.", "", NULL, " caps/slots@0x00000005" },
	{ "0x0*41.fd4[0f].", "", NULL, " caps/slots@0x00000008" },
	{ "0x0*c0.fac[34].", "", NULL, " caps/slots@0x00000004" },
};

/* The general counters that the table's events use on the PMU. */
static uint32_t counters_of(const struct vendor *vendor, const struct pmu *pmu)
{
	uint32_t counters = 0;

	for (size_t i = 0; i < vendor->nr_events; i++)
		if (vendor__names_pmu(vendor->events[i].pmu, pmu))
			counters |= vendor->events[i].counters;
	return counters;
}

static int list_files(const char *files, const char *folder, struct listing *listing)
{
	for (const char *at = files; (at = strstr(at, folder));) {
		char name[NAME_MAX + 1];

		at += strlen(folder);
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, "@"), at);
		if (!listing__find(listing, name) && listing__add(listing, name))
			return -ENOMEM;
	}
	return 0;
}

static int fill(struct pmu *pmu, const struct vendor *vendor)
{
	struct buf files = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (vendor__names_pmu(parts[i].pmu, pmu) && vendor__is_cpu(vendor, parts[i].cpus) &&
		    (!parts[i].witness || vendor__event_on(vendor, parts[i].witness, pmu)))
			buf__printf(&files, "%s", parts[i].files);
	pmu->files = (char *)files.data;
	if (files.failed || !files.data ||
	    asprintf(&pmu->directory, "/sys/bus/event_source/devices/%s", pmu->name) < 0) {
		pmu->directory = NULL;
		return -ENOMEM;
	}
	return list_files(pmu->files, " format/", &pmu->terms) ?:
		       list_files(pmu->files, " events/", &pmu->events);
}

int stand_in__pmus(struct pmus *pmus, const struct vendor *vendor)
{
	bool hybrid = false;

	*pmus = (struct pmus){ 0 };
	for (size_t i = 0; i < vendor->nr_events; i++)
		hybrid |= !strcmp(vendor->events[i].pmu, "cpu_atom");
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		struct pmu *pmu;

		if (!vendor__is_cpu(vendor, devices[i].cpus) ||
		    (devices[i].core && hybrid != !strncmp(devices[i].name, "cpu_", 4)))
			continue;
		pmu = ARRAY_APPEND(pmus->items, pmus->count);
		if (!pmu)
			return -ENOMEM;
		snprintf(pmu->name, sizeof(pmu->name), "%s", devices[i].name);
		pmu->type = devices[i].type;
		pmu->core = devices[i].core;
		memset(&pmu->cpus, 0xff, sizeof(pmu->cpus));
		pmus->nr_cores += pmu->core;
		if (fill(pmu, vendor))
			return -ENOMEM;
	}
	return 0;
}

/* What an event needs of a core PMU. */
enum need {
	GENERAL,
	CYCLES,
	INSTRUCTIONS,
	OWN_COUNTER,
	SLOTS,
	SHARE_OF_SLOTS,
	NR_NEEDS
};

static enum need need_of(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	bool intel = listing__find(&pmu->events, "ref-cycles");
	bool arm = listing__find(&pmu->events, "cpu_cycles");
	uint64_t generic = attr->config & PERF_HW_EVENT_MASK;

	if (attr->type == PERF_TYPE_HW_CACHE || (!intel && !arm))
		return GENERAL;
	if (attr->type == PERF_TYPE_HARDWARE)
		return generic == PERF_COUNT_HW_CPU_CYCLES		? CYCLES :
		       intel && generic == PERF_COUNT_HW_INSTRUCTIONS	? INSTRUCTIONS :
		       intel && generic == PERF_COUNT_HW_REF_CPU_CYCLES ? OWN_COUNTER :
									  GENERAL;
	if (attr->config == (intel ? 0x3c : 0x11))
		return CYCLES;
	if (!intel || attr->config & 0xff)
		return intel && attr->config == 0xc0 ? INSTRUCTIONS : GENERAL;
	if (attr->config & 0x8000)
		return SHARE_OF_SLOTS;
	return attr->config == 0x400 ? SLOTS : OWN_COUNTER;
}

static const struct pmu *pmu_of(const struct pmus *pmus, const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
		return pmus__find_type(pmus, attr->config >> PERF_PMU_TYPE_SHIFT) ?: pmus->items;
	return attr->type == PERF_TYPE_RAW ? pmus->items : pmus__find_type(pmus, attr->type);
}

bool stand_in__opens(const struct pmus *pmus, const struct vendor *vendor,
		     const struct perf_event_attr *attrs, size_t nr_attrs)
{
	const struct pmu *core = NULL;
	int needs[NR_NEEDS] = { 0 };

	for (const struct perf_event_attr *attr = attrs; attr < attrs + nr_attrs; attr++) {
		const struct pmu *pmu = pmu_of(pmus, attr);
		enum need need;

		if (pmu && !strcmp(pmu->name, "msr") && attr->sample_period)
			return false;
		if (!pmu || !pmu->core)
			continue;
		core = pmu;
		need = need_of(pmu, attr);
		/* These are only read, and only in the group of a slots event that is too. */
		if (need == SHARE_OF_SLOTS &&
		    (attr->sample_period || attrs->sample_period || pmu_of(pmus, attrs) != pmu ||
		     need_of(pmu, attrs) != SLOTS))
			return false;
		needs[need]++;
	}
	return !core ||
	       needs[GENERAL] + MAX(needs[CYCLES] - 1, 0) + MAX(needs[INSTRUCTIONS] - 1, 0) <=
		       __builtin_popcount(counters_of(vendor, core));
}
