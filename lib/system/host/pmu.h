/* SPDX-License-Identifier: GPL-2.0-only */
/* The PMUs that sysfs describes, with the terms and the named events of each. */
#pragma once

#include <limits.h>

#include "base/cpus.h"
#include "system/host/listing.h"

#define PMU_TEXT_MAX 4096

struct pmu {
	char name[NAME_MAX + 1];
	char *directory;
	char *files; /* a stand-in has them here, as " PATH@TEXT" each; else NULL */
	uint32_t type;
	bool core;	  /* it is part of each CPU that it counts, and takes the generic events */
	bool has_cpus;	  /* sysfs says where to open it */
	struct cpus cpus; /* a core PMU's own, or one for each package of another */
	struct listing terms;
	struct listing events; /* with files such as NAME.unit among them */
};

/* The core PMUs come first, in the order of their CPUs. More than one makes a hybrid CPU. */
struct pmus {
	struct pmu *items;
	size_t count;
	size_t nr_cores;
};

#define autopmus __attribute__((cleanup(pmus__release)))

#define pmus__for_each(pmu, pmus)                                                               \
	for (const struct pmu *pmu = (pmus)->items; pmu && pmu < (pmus)->items + (pmus)->count; \
	     pmu++)

/* Reads sysfs under root ("" for this host). Returns 0 or -ENOMEM; release it either way. */
int pmus__load(struct pmus *pmus, const char *root);
void pmus__release(struct pmus *pmus);

/* Names match in any letter case. These give NULL where there is none. */
const struct pmu *pmus__find(const struct pmus *pmus, const char *name);
const struct pmu *pmus__find_type(const struct pmus *pmus, uint32_t type);
/* Reads a file such as "slots" in "caps". Returns 0 or a negative errno. */
int pmu__read(const struct pmu *pmu, const char *folder, const char *file, char text[PMU_TEXT_MAX]);
/* Returns the event's name as sysfs spells it, and reads its terms: "event=0xcd,umask=0x1". */
const char *pmu__event(const struct pmu *pmu, const char *name, char terms[PMU_TEXT_MAX]);

/* Where the value of a term goes. */
struct pmu_format {
	unsigned int word; /* 0 for config, 1 for config1, and so on */
	uint64_t bits;
};

/* Returns 0, -ENOENT if there is no such term, or -EINVAL if its file makes no sense. */
int pmu__format(const struct pmu *pmu, const char *term, struct pmu_format *format);
/* Reads "config1:0-7,32-35". Returns 0 or -EINVAL. */
int pmu_format__parse(struct pmu_format *format, const char *text);
uint64_t pmu_format__max(const struct pmu_format *format);
/* The word with the term's bits replaced by the value, lowest bit first. */
uint64_t pmu_format__put(const struct pmu_format *format, uint64_t word, uint64_t value);
