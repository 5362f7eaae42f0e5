// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/dimensions.h"

#include <fnmatch.h>
#include <string.h>

#include "base/compare.h"
#include "base/labels.h"
#include "code/symbols/demangle.h"

/* A word that ends in a colon takes a label's key. */
const struct dimension dimensions[NR_DIMENSIONS] = {
	[DIM_HOST] = { "host", " host hosts ", 0, MATCH_HOST, 'h', .column = "host" },
	[DIM_PMU] = { "pmu", " pmu pmus ", 1, MATCH_NONE, 'p', .column = "pmu" },
	[DIM_LABELS] = { "label", " label: labels: ", 2, MATCH_LABEL, 'L', .column = "labels" },
	[DIM_CGROUP] = { "cgroup", " cgroup cgroups ", 3, MATCH_CGROUP, 'G', .column = "cgroup" },
	[DIM_COMM] = { "comm", " comm command ", 4, MATCH_COMM, 'C', .column = "comm" },
	[DIM_PID] = { "pid", " process processes pid ", 5, MATCH_EXACT, .with = 1 << DIM_COMM,
		      .numeric = true },
	[DIM_TID] = { "tid", " thread threads tid ", 6, .with = 1 << DIM_PID | 1 << DIM_COMM,
		      .numeric = true },
	[DIM_CPU] = { "cpu", " cpu cpus ", 7, .numeric = true },
	[DIM_WAIT] = { "wait", " wait waits ", 8, .needs = 1 << DIM_LABELS },
	[DIM_ADDRESS] = { "address", " address addresses addr ", 9,
			  .with = 1 << DIM_FUNCTION | 1 << DIM_BINARY | 1 << DIM_BUILD_ID,
			  .of_frame = true },
	[DIM_LINE] = { "line", " line lines srcline ", 10,
		       .with = 1 << DIM_FUNCTION | 1 << DIM_BINARY, .of_frame = true },
	[DIM_FUNCTION] = { "function", " function functions symbol sym ", 11, MATCH_GLOB,
			   .with = 1 << DIM_BINARY, .of_frame = true },
	[DIM_BINARY] = { "binary", " binary binaries dso ", 12, .of_frame = true },
	[DIM_BUILD_ID] = { "build_id", " build-id build_id buildid ", 13, .with = 1 << DIM_BINARY,
			   .of_frame = true },
	[DIM_STACK] = { "stack", " stack stacks ", 14,
			.needs = 1 << DIM_FUNCTION | 1 << DIM_BINARY },
};

const char *cgroup__bare_path(const char *wanted, size_t *length)
{
	static const char mount[] = "/sys/fs/cgroup";

	if (!strncmp(wanted, mount, strlen(mount)))
		wanted += strlen(mount);
	wanted += strspn(wanted, "/");
	for (*length = strlen(wanted); *length && wanted[*length - 1] == '/';)
		--*length;
	return wanted;
}

static bool is_in_cgroup(const char *cgroup, const char *wanted)
{
	bool rooted = *wanted == '/';
	size_t length;

	if (*cgroup != '/')
		return false;
	wanted = cgroup__bare_path(wanted, &length);
	for (const char *at = cgroup; at && length; at = strchr(at, '/')) {
		at++;
		if (!strncmp(at, wanted, length) && (!at[length] || at[length] == '/'))
			return true;
		if (rooted)
			break;
	}
	return !length;
}

/* A name such as operator[] or [unknown] stands for itself too, and perf's f.isra.0 for f. */
static bool is_function(const char *function, const char *glob)
{
	char stable[DEMANGLED_MAX];

	return !strcmp(function, glob) || !fnmatch(glob, function, 0) ||
	       !strcmp(function, stable_name(glob, false, stable));
}

bool dimension__matches(enum dimension_id id, const char *value, const char *item)
{
	struct label wanted, held;
	size_t length;

	switch (dimensions[id].rule) {
	case MATCH_COMM:
		return !strcmp(value, item) ||
		       (strlen(value) == COMM_LENGTH && !strncmp(value, item, COMM_LENGTH));
	case MATCH_HOST:
		length = strlen(item);
		return !strncasecmp(value, item, length) &&
		       (!value[length] || value[length] == '.');
	case MATCH_CGROUP:
		return is_in_cgroup(value, item);
	case MATCH_LABEL:
		labels__next(&item, &wanted);
		return !strcmp(labels__get(value, wanted.key, &held), wanted.value);
	case MATCH_GLOB:
		return is_function(value, item);
	default:
		return !strcmp(value, item);
	}
}

bool dimension__are_alternatives(enum dimension_id id, const char *item, const char *other)
{
	return dimensions[id].rule != MATCH_LABEL || !strncmp(item, other, strcspn(item, "=") + 1);
}

int dimension__compare_values(const char *a, const char *b)
{
	const char *plus = strchr(a, '+');
	size_t base = plus ? (size_t)(plus + 1 - a) : 0;

	if (strncmp(a + base, "0x", 2) != 0 || strncmp(a, b, base + 2) != 0)
		return strverscmp(a, b);
	return COMPARE(strlen(a), strlen(b)) ?: strcmp(a, b);
}
