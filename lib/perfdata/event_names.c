// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/event_names.h"

#include "base/compare.h"
#include "perfdata/tracing.h"

#define NAME_SIZE 256

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const fixed_pmus[] = { "hardware", "software", "tracepoint",
					  "hw-cache", "raw",	  "breakpoint" };

static int make_up(struct header *header, size_t index, bool numbered)
{
	const struct perf_event_attr *attr = &header->events[index].attr;
	unsigned long long config = attr->config;
	const char *pmu = header__pmu_name(header, attr->type);
	autobuf struct buf name = { 0 };

	if (!pmu && attr->type < ARRAY_SIZE(fixed_pmus))
		pmu = fixed_pmus[attr->type];
	if (attr->type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware_names))
		buf__printf(&name, "%s", hardware_names[config]);
	else if (attr->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_names))
		buf__printf(&name, "%s", software_names[config]);
	else if (attr->type == PERF_TYPE_TRACEPOINT)
		buf__printf(&name, "tracepoint:%llu", config);
	else if (pmu)
		buf__printf(&name, "%.64s/config=%#llx/", pmu, config);
	else
		buf__printf(&name, "type-%u/config=%#llx/", attr->type, config);
	if (numbered)
		buf__printf(&name, "#%zu", index);

	if (name.failed || header__name_event(header, index, (const char *)name.data))
		return -ENOMEM;
	header->events[index].name_made_up = true;
	return 0;
}

int event_names__add_late(struct header *header, size_t event)
{
	return make_up(header, event, event > 0);
}

static int name_tracepoint(void *context, uint64_t id, const char *system, const char *name)
{
	struct header *header = context;
	char full[NAME_SIZE];

	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];

		if (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.config != id ||
		    (event->name && !event->name_made_up))
			continue;
		/* Only the first, so that names stay unique. */
		snprintf(full, sizeof(full), "%s:%s", system, name);
		return header__name_event(header, i, full);
	}
	return 0;
}

int event_names__from_tracing(struct header *header)
{
	const struct buf *data = header__feature(header, FEATURE_TRACING_DATA);

	return data ? tracing_data__for_each(data, name_tracepoint, header) : 0;
}

/* By name; among equals, those that the file gave come first, and then the earlier. */
static int compare_events(const void *left, const void *right)
{
	const struct header_event *a = *(void *const *)left, *b = *(void *const *)right;
	int order = strcmp(a->name, b->name);

	return order ?: a->name_made_up - b->name_made_up ?: COMPARE(a, b);
}

int event_names__complete(struct header *header)
{
	autofree struct header_event **sorted = NULL;
	bool unnamed = false;

	for (size_t i = 0; i < header->nr_events; i++)
		unnamed |= !header->events[i].name;
	if (!unnamed)
		return 0;
	sorted = calloc(header->nr_events, sizeof(*sorted));
	if (!sorted || event_names__from_tracing(header))
		return -ENOMEM;
	for (size_t i = 0; i < header->nr_events; i++) {
		sorted[i] = &header->events[i];
		if (!sorted[i]->name && make_up(header, i, false))
			return -ENOMEM;
	}
	qsort(sorted, header->nr_events, sizeof(*sorted), compare_events);
	for (size_t i = header->nr_events - 1; i > 0; i--)
		if (sorted[i]->name_made_up && !strcmp(sorted[i]->name, sorted[i - 1]->name) &&
		    make_up(header, sorted[i] - header->events, true))
			return -ENOMEM;
	return 0;
}
