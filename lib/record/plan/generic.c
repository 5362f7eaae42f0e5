// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/generic.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/cleanup.h"

#define MAX_SPELLINGS 7

/* Each table is in the order of the kernel's numbers; the usual spelling comes first. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings hardware[] = {
	{ "cycles", "cpu-cycles" },
	{ "instructions" },
	{ "cache-references" },
	{ "cache-misses" },
	{ "branches", "branch-instructions" },
	{ "branch-misses" },
	{ "bus-cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend" },
	{ "ref-cycles" },
};

static spellings software[] = {
	{ "cpu-clock" },
	{ "task-clock" },
	{ "page-faults", "faults" },
	{ "context-switches", "cs" },
	{ "cpu-migrations", "migrations" },
	{ "minor-faults" },
	{ "major-faults" },
	{ "alignment-faults" },
	{ "emulation-faults" },
	{ "dummy" },
	{ "bpf-output" },
	{ "cgroup-switches" },
};

static spellings caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};

static spellings operations[] = {
	{ "loads", "load", "read" },
	{ "stores", "store", "write" },
	{ "prefetches", "prefetch", "speculative-read", "speculative-load" },
};

static spellings results[] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

static bool cache_can(int cache, int operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* Takes a spelling that ends at a dash or the end, putting it in its case. Returns its row. */
static int take(char **text, spellings *table, size_t nr_rows)
{
	for (size_t row = 0; row < nr_rows; row++) {
		for (const char *const *word = table[row]; *word; word++) {
			size_t length = strlen(*word);

			if (strncasecmp(*text, *word, length) != 0 || !strchr("-", (*text)[length]))
				continue;
			memcpy(*text, *word, length);
			*text += length + ((*text)[length] && (*text)[length + 1]);
			return row;
		}
	}
	return -1;
}

#define TAKE_FROM(text, table) take(text, table, ARRAY_SIZE(table))

static bool find_cache(struct generic_event *event)
{
	char *rest = event->name;
	int cache = TAKE_FROM(&rest, caches), operation = TAKE_FROM(&rest, operations);
	int result = TAKE_FROM(&rest, results);

	if (operation < 0)
		operation = TAKE_FROM(&rest, operations);
	operation = MAX(operation, 0);
	event->type = PERF_TYPE_HW_CACHE;
	event->config = MAX(cache, 0) | operation << 8 | MAX(result, 0) << 16;
	return cache >= 0 && !*rest && cache_can(cache, operation);
}

static bool find_plain(struct generic_event *event, uint32_t type, spellings *table, size_t nr_rows)
{
	char *rest = event->name;

	event->type = type;
	event->config = take(&rest, table, nr_rows);
	return rest != event->name && !*rest;
}

bool generic__find(const char *name, struct generic_event *event)
{
	if (strlen(name) >= sizeof(event->name))
		return false;
	snprintf(event->name, sizeof(event->name), "%s", name);
	return find_plain(event, PERF_TYPE_HARDWARE, hardware, ARRAY_SIZE(hardware)) ||
	       find_plain(event, PERF_TYPE_SOFTWARE, software, ARRAY_SIZE(software)) ||
	       find_cache(event);
}

bool generic__next(size_t *index, struct generic_event *event)
{
	const size_t plain = ARRAY_SIZE(hardware) + ARRAY_SIZE(software);

	if (*index < ARRAY_SIZE(hardware))
		return generic__find(hardware[(*index)++][0], event);
	if (*index < plain)
		return generic__find(software[(*index)++ - ARRAY_SIZE(hardware)][0], event);
	while (*index < plain + ARRAY_SIZE(caches) * ARRAY_SIZE(operations) * 2) {
		size_t n = (*index)++ - plain, misses = n % 2;
		char name[sizeof(event->name)];

		snprintf(name, sizeof(name), "%s-%s%s", caches[n / 2 / ARRAY_SIZE(operations)][0],
			 operations[n / 2 % ARRAY_SIZE(operations)][misses],
			 misses ? "-misses" : "");
		if (generic__find(name, event))
			return true;
	}
	return false;
}
