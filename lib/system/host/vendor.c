// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/vendor.h"

#include <fnmatch.h>
#include <string.h>
#include <zstd.h>

#include "base/buf.h"

#define ID_HELP                                                                                    \
	"Ids look like GenuineIntel-6-8F-8, AuthenticAMD-26-2-1 and 0x00000000410fd4f0: the "      \
	"model "                                                                                   \
	"and stepping, or the MIDR, are hexadecimal. 'perfrecd-ctl events vendor' gives a host's " \
	"id."

/* vendor_tables.py describes the layout. */
struct row {
	char pattern[64];
	char model[32];
	uint32_t offset, size;
};

/* In a section of its own, so that a program with no use for the tables is linked without them. */
__asm__(".pushsection .rodata.vendor_rows, \"a\"\n.balign 8\n"
	"vendor_rows: .incbin \"" VENDOR_TABLES "\"\n.popsection");
extern const struct row vendor_rows[] __attribute__((visibility("hidden")));

static const char *next_text(const char **at)
{
	return TAKE(*at, *at + strlen(*at) + 1);
}

static uint32_t next_number(const char **at)
{
	return strtoul(next_text(at), NULL, 10);
}

static const char *next_pmu(const char **at, const char *core)
{
	const char *pmu = next_text(at);

	return *pmu ? pmu : core;
}

static int read_events(struct vendor *vendor, const char **at, size_t count, const char *core)
{
	while (count--) {
		struct vendor_event *event = ARRAY_APPEND(vendor->events, vendor->nr_events);

		if (!event)
			return -ENOMEM;
		event->name = next_text(at);
		event->pmu = next_pmu(at, core);
		event->terms = next_text(at);
		event->description = next_text(at);
		event->counters = next_number(at);
	}
	return 0;
}

static int read_metrics(struct vendor *vendor, const char **at, size_t count, const char *core)
{
	while (count--) {
		struct vendor_metric *metric = ARRAY_APPEND(vendor->metrics, vendor->nr_metrics);

		if (!metric)
			return -ENOMEM;
		metric->name = next_text(at);
		metric->pmu = next_pmu(at, core);
		metric->groups = next_text(at);
		metric->formula = next_text(at);
		metric->unit = next_text(at);
		metric->description = next_text(at);
	}
	return 0;
}

/* Two kinds of core may have a group in common. */
static int read_groups(struct vendor *vendor, const char **at, size_t count)
{
	while (count--) {
		const char *name = next_text(at), *description = next_text(at);
		size_t i = 0;

		while (i < vendor->nr_groups && strcmp(vendor->groups[i].name, name) != 0)
			i++;
		if (i == vendor->nr_groups && !ARRAY_APPEND(vendor->groups, vendor->nr_groups))
			return -ENOMEM;
		vendor->groups[i] = (struct vendor_group){ name, description };
	}
	return 0;
}

static const char *unpack(struct vendor *vendor, const struct row *row)
{
	const char *frame = (const char *)vendor_rows + row->offset;
	size_t size = ZSTD_getFrameContentSize(frame, row->size);
	char **text = ARRAY_APPEND(vendor->texts, vendor->nr_texts);

	if (!text || !(*text = malloc(size)))
		return NULL;
	return ZSTD_decompress(*text, size, frame, row->size) == size ? *text : NULL;
}

/* core is the PMU of all that names none. */
static int add_table(struct vendor *vendor, const struct row *row, const char *core)
{
	uint32_t nr_events, nr_metrics, nr_groups;
	const char *at = unpack(vendor, row);

	if (!at)
		return -ENOMEM;
	nr_events = next_number(&at);
	nr_metrics = next_number(&at);
	nr_groups = next_number(&at);
	return read_events(vendor, &at, nr_events, core)	   ?:
		       read_metrics(vendor, &at, nr_metrics, core) ?:
		       read_groups(vendor, &at, nr_groups);
}

/* The last row, which is empty, if perf has no table. */
static const struct row *find_row(const char *cpuid)
{
	const struct row *row = vendor_rows;

	while (*row->pattern && !cpu_id__matches(row->pattern, cpuid))
		row++;
	return row;
}

static int add_cpu(struct vendor *vendor, const char *cpuid, const char *core)
{
	const struct row *row = find_row(cpuid);

	if (!vendor->model || !*vendor->model) {
		snprintf(vendor->cpuid, sizeof(vendor->cpuid), "%s", cpuid);
		vendor->model = row->model;
	}
	return *row->pattern ? add_table(vendor, row, core) : 0;
}

static struct vendor *of_cpu(const char *cpuid)
{
	CLEANUP(vendor__free) struct vendor *vendor = calloc(1, sizeof(*vendor));

	return !vendor || add_cpu(vendor, cpuid, "") ? NULL : TAKE_PTR(vendor);
}

int vendor__of_id(struct vendor **vendor, const char *text, struct error *err)
{
	char id[CPU_ID_MAX], stepped[CPU_ID_MAX + 2];

	if (!cpu_id__parse(text, id)) {
		error__usage(err, "'%.100s' is not a CPU's id", text);
		return error__cure(err, ID_HELP);
	}
	if (*find_row(id)->pattern) {
		*vendor = of_cpu(id);
		return *vendor ? 0 : error__oom(err);
	}
	snprintf(stepped, sizeof(stepped), "%s-0", id);
	if (*find_row(stepped)->pattern) {
		error__usage(err, "'%s' is more than one CPU, and they have different events", id);
		return error__cure(err, "Add the stepping from /proc/cpuinfo, as in %s-4.", id);
	}
	error__usage(err, "perf's tables have no CPU '%s'", id);
	return error__cure(err, ID_HELP);
}

static const char *id_of_core(const char *root, const struct pmus *pmus, size_t core,
			      char id[CPU_ID_MAX])
{
	int cpu = core < pmus->nr_cores ? cpus__next(&pmus->items[core].cpus, 0) : 0;

	cpu_id__of_host(root, MAX(cpu, 0), id);
	return id;
}

struct vendor *vendor__of_host(const char *root, const struct pmus *pmus)
{
	CLEANUP(vendor__free) struct vendor *vendor = NULL;
	char first[CPU_ID_MAX], id[CPU_ID_MAX];
	bool one_id = true;

	id_of_core(root, pmus, 0, first);
	for (size_t i = 1; i < pmus->nr_cores; i++)
		one_id &= !strcmp(id_of_core(root, pmus, i, id), first);
	if (one_id)
		return of_cpu(first);
	vendor = calloc(1, sizeof(*vendor));
	for (size_t i = 0; vendor && i < pmus->nr_cores; i++)
		if (add_cpu(vendor, id_of_core(root, pmus, i, id), pmus->items[i].name))
			return NULL;
	return TAKE_PTR(vendor);
}

void vendor__free(struct vendor *vendor)
{
	if (!vendor)
		return;
	while (vendor->nr_texts)
		free(vendor->texts[--vendor->nr_texts]);
	free(vendor->texts);
	free(vendor->events);
	free(vendor->metrics);
	free(vendor->groups);
	free(vendor);
}

const struct vendor_event *vendor__event(const struct vendor *vendor, const char *name,
					 const char *pmu)
{
	for (size_t i = 0; i < vendor->nr_events; i++)
		if (!strcasecmp(vendor->events[i].name, name) &&
		    (!pmu || !strcasecmp(vendor->events[i].pmu, pmu)))
			return &vendor->events[i];
	return NULL;
}

const struct vendor_metric *vendor__metric(const struct vendor *vendor, const char *name,
					   const char *pmu)
{
	for (size_t i = 0; i < vendor->nr_metrics; i++)
		if (!strcasecmp(vendor->metrics[i].name, name) &&
		    (!pmu || !strcasecmp(vendor->metrics[i].pmu, pmu)))
			return &vendor->metrics[i];
	return NULL;
}

const struct vendor_event *vendor__event_on(const struct vendor *vendor, const char *name,
					    const struct pmu *pmu)
{
	for (size_t i = 0; i < vendor->nr_events; i++)
		if (!strcasecmp(vendor->events[i].name, name) &&
		    vendor__names_pmu(vendor->events[i].pmu, pmu))
			return &vendor->events[i];
	return NULL;
}

bool vendor_metric__is_in(const struct vendor_metric *metric, const char *group)
{
	for (const char *at = metric->groups; *(at += strspn(at, ";")); at += strcspn(at, ";"))
		if (strcspn(at, ";") == strlen(group) && !strncasecmp(at, group, strlen(group)))
			return true;
	return false;
}

void vendor__offer_metrics(const struct vendor *vendor, struct nearest *nearest)
{
	for (size_t i = 0; i < vendor->nr_groups; i++)
		nearest__offer(nearest, vendor->groups[i].name);
	for (size_t i = 0; i < vendor->nr_metrics; i++)
		nearest__offer(nearest, vendor->metrics[i].name);
}

int vendor__offer_all_metrics(struct nearest *nearest)
{
	for (const struct row *row = vendor_rows; *row->pattern; row++) {
		CLEANUP(vendor__free) struct vendor *vendor = calloc(1, sizeof(*vendor));

		if (!vendor || add_table(vendor, row, ""))
			return -ENOMEM;
		vendor__offer_metrics(vendor, nearest);
	}
	return 0;
}

bool vendor__names_pmu(const char *name, const struct pmu *pmu)
{
	int length = strcspn(name, ",");
	char pattern[NAME_MAX];

	if (pmu->core || !*name)
		return pmu->core && (!*name || !strcasecmp(name, pmu->name));
	/* HiSilicon has a number in the middle too: "hisi_sccl,ddrc" covers hisi_sccl1_ddrc0. */
	snprintf(pattern, sizeof(pattern), "%.*s%s%s?(?(_)+([0-9]))", length, name,
		 name[length] ? "+([0-9])_" : "", name + length + !!name[length]);
	return !fnmatch(pattern, pmu->name, FNM_EXTMATCH | FNM_CASEFOLD);
}

bool vendor__is_cpu(const struct vendor *vendor, const char *pattern)
{
	return cpu_id__matches(pattern, vendor->cpuid);
}
