// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/pmu.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"

#define DEVICES "%s/sys/bus/event_source/devices"

static bool read_cpus(struct pmu *pmu, const char *file)
{
	char text[PMU_TEXT_MAX];

	return !io__read_line(text, sizeof(text), "%s/%s", pmu->directory, file) &&
	       !cpus__parse(text, &pmu->cpus);
}

static int add_pmu(struct pmus *pmus, const char *root, const char *name)
{
	struct pmu *pmu;
	char type[32];

	if (io__read_line(type, sizeof(type), DEVICES "/%s/type", root, name) ||
	    !isdigit((unsigned char)*type))
		return 0;
	pmu = ARRAY_APPEND(pmus->items, pmus->count);
	if (!pmu)
		return -ENOMEM;
	if (asprintf(&pmu->directory, DEVICES "/%s", root, name) < 0) {
		pmu->directory = NULL;
		return -ENOMEM;
	}
	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	pmu->type = strtoul(type, NULL, 10);
	pmu->has_cpus = read_cpus(pmu, "cpus");
	pmu->core = pmu->has_cpus || !strcmp(name, "cpu");
	pmu->has_cpus = pmu->has_cpus || read_cpus(pmu, "cpumask");
	pmus->nr_cores += pmu->core;
	if (listing__read(&pmu->terms, "%s/format", pmu->directory) == -ENOMEM ||
	    listing__read(&pmu->events, "%s/events", pmu->directory) == -ENOMEM)
		return -ENOMEM;
	return 0;
}

static int compare_pmus(const void *first, const void *second)
{
	const struct pmu *a = first, *b = second;

	if (a->core != b->core)
		return b->core - a->core;
	if (a->core && cpus__next(&a->cpus, 0) != cpus__next(&b->cpus, 0))
		return cpus__next(&a->cpus, 0) - cpus__next(&b->cpus, 0);
	return strverscmp(a->name, b->name);
}

int pmus__load(struct pmus *pmus, const char *root)
{
	autolisting struct listing devices;

	*pmus = (struct pmus){ 0 };
	if (listing__read(&devices, DEVICES, root) == -ENOMEM)
		return -ENOMEM;
	listing__for_each(name, &devices)
		if (add_pmu(pmus, root, name))
			return -ENOMEM;
	if (pmus->count)
		qsort(pmus->items, pmus->count, sizeof(*pmus->items), compare_pmus);
	return 0;
}

void pmus__release(struct pmus *pmus)
{
	for (size_t i = 0; i < pmus->count; i++) {
		free(pmus->items[i].directory);
		free(pmus->items[i].files);
		listing__release(&pmus->items[i].terms);
		listing__release(&pmus->items[i].events);
	}
	free(pmus->items);
	*pmus = (struct pmus){ 0 };
}

const struct pmu *pmus__find(const struct pmus *pmus, const char *name)
{
	pmus__for_each(pmu, pmus)
		if (!strcasecmp(pmu->name, name))
			return pmu;
	return NULL;
}

const struct pmu *pmus__find_type(const struct pmus *pmus, uint32_t type)
{
	pmus__for_each(pmu, pmus)
		if (pmu->type == type)
			return pmu;
	return NULL;
}

int pmu__read(const struct pmu *pmu, const char *folder, const char *file, char text[PMU_TEXT_MAX])
{
	const char *found;
	int length;

	if (!pmu->files)
		return io__read_line(text, PMU_TEXT_MAX, "%s/%s/%s", pmu->directory, folder, file);
	length = snprintf(text, PMU_TEXT_MAX, " %s/%s@", folder, file);
	found = strstr(pmu->files, text);
	found = found ? found + length : "";
	snprintf(text, PMU_TEXT_MAX, "%.*s", (int)strcspn(found, " "), found);
	return *text ? 0 : -ENOENT;
}

static bool describes_another(const char *file)
{
	return !fnmatch("*.@(scale|unit|per-pkg|snapshot)", file, FNM_EXTMATCH);
}

const char *pmu__event(const struct pmu *pmu, const char *name, char terms[PMU_TEXT_MAX])
{
	const char *file = listing__find(&pmu->events, name);

	if (!file || describes_another(file) || pmu__read(pmu, "events", file, terms))
		return NULL;
	return file;
}

int pmu__format(const struct pmu *pmu, const char *term, struct pmu_format *format)
{
	const char *file = listing__find(&pmu->terms, term);
	char text[PMU_TEXT_MAX];

	if (!file)
		return -ENOENT;
	if (pmu__read(pmu, "format", file, text))
		return -EINVAL;
	return pmu_format__parse(format, text);
}

int pmu_format__parse(struct pmu_format *format, const char *text)
{
	unsigned int word = 0;
	struct cpus bits;

	if (strncmp(text, "config", strlen("config")) != 0)
		return -EINVAL;
	text += strlen("config");
	if (isdigit((unsigned char)*text))
		word = *text++ - '0';
	/* The bits are listed the way that CPUs are. */
	if (*text++ != ':' || cpus__parse(text, &bits) || !bits.bits[0] ||
	    cpus__next(&bits, 64) >= 0)
		return -EINVAL;
	*format = (struct pmu_format){ .word = word, .bits = bits.bits[0] };
	return 0;
}

uint64_t pmu_format__max(const struct pmu_format *format)
{
	return UINT64_MAX >> (64 - __builtin_popcountll(format->bits));
}

uint64_t pmu_format__put(const struct pmu_format *format, uint64_t word, uint64_t value)
{
	word &= ~format->bits;
	for (uint64_t rest = format->bits; rest; rest &= rest - 1, value >>= 1)
		word |= value & 1 ? rest & -rest : 0;
	return word;
}
