// SPDX-License-Identifier: GPL-2.0-only
/* Passes on what each cgroup has counted, as worker.h describes it. */
#include "record/recorder/internal.h"

#define MAX_SERVED_EVENTS 64
/* A message is one packet, so its rows end once they take about this many bytes. */
#define ROWS_SIZE (32 << 10)
/* Over less time than this, an event's share of the PMU is chance. */
#define SHORTEST_TURNS (100 * MSEC)

int worker__start_counts(struct worker *worker)
{
	CLEANUP(header__free) struct header *header = NULL;

	if (!worker->config->name_events)
		return 0;
	header = header__new();
	if (!header || stream__describe(worker->stream, 0, 1, header))
		return -ENOMEM;
	return cgroup_counts__start(worker->stream, header, worker->config->name_events,
				    worker->options->target == TARGET_SYSTEM);
}

static json_t *list_events(const struct cgroup_counts *counts)
{
	json_t *columns = json_object();

	for (size_t i = 0; i < counts->nr_events; i++) {
		const char *name = counts->events[i].name;
		size_t next = json_object_size(columns);

		if (name && next < MAX_SERVED_EVENTS && !json_object_get(columns, name))
			json_object_set_new(columns, name, json_integer((json_int_t)next));
	}
	return columns;
}

/* Each part is scaled once, by the turns of its own time, so that no sum of parts can fall. */
static json_int_t scale(uint64_t count, const struct turns *turns)
{
	double share = turns->share > 0 ? MIN(turns->share, 1) : 1;

	return (json_int_t)MIN((double)count / share + 0.5, 0x1p50);
}

/* One that was given to the session wins. */
static json_t *label_of(const struct cgroup_row *row, const char *given, const char *key)
{
	struct label label;

	return row->labels && (*labels__get(given, key, &label) ||
			       *labels__get(row->labels, key, &label)) ?
		       json_string(label.value) :
		       NULL;
}

static json_t *describe_row(const struct cgroup_counts *counts, const struct cgroup_row *row,
			    const json_t *columns, const char *given)
{
	json_int_t sums[MAX_SERVED_EVENTS] = { 0 }, cpu_time = 0;
	json_t *values = json_array();

	for (size_t i = 0; i < counts->nr_events; i++) {
		const struct counted_event *event = &counts->events[i];
		const json_t *column = event->name ? json_object_get(columns, event->name) : NULL;

		if (column)
			sums[json_integer_value(column)] +=
				scale(row->events[i].count, &event->turns);
		cpu_time += scale(row->events[i].cpu_time, &event->turns);
	}
	for (size_t i = 0; i < json_object_size(columns); i++)
		json_array_append_new(values, json_integer(sums[i]));
	return json_pack("{so* so* so* sI so}", "path", json__text(row->path), "namespace",
			 label_of(row, given, "namespace"), "workload",
			 label_of(row, given, "workload"), "cpu_ns", cpu_time, "counts", values);
}

static json_t *take_rows(const struct worker *worker)
{
	struct cgroup_counts *counts = worker->stream->cgroup_counts;
	json_t *columns = list_events(counts), *rows = json_array();
	const char *given = labels__text(&worker->options->labels);
	struct label unit;

	for (size_t size = 0; counts->rows && size < ROWS_SIZE;) {
		struct cgroup_row *row = cgroup_counts__take(counts);
		json_t *described = describe_row(counts, row, columns, given);

		cgroup_row__free(row);
		size += json_dumpb(described, NULL, 0, JSON_COMPACT);
		json_array_append_new(rows, described);
	}
	return json_pack("{so sb ss so}", "events", columns, "has_time", counts->has_time, "unit",
			 labels__get(given, "unit", &unit), "cgroups", rows);
}

void worker__add_counts(const struct worker *worker, json_t *message)
{
	struct cgroup_counts *counts = worker->stream->cgroup_counts;

	if (!counts)
		return;
	for (size_t i = 0; i < counts->nr_events; i++)
		turns__measure(&counts->events[i].turns, &worker->stream->events[i],
			       SHORTEST_TURNS);
	json_object_set_new(message, "counted", take_rows(worker));
	while (counts->rows) {
		autojson json_t *more =
			json_pack("{ss so}", "event", "counted", "counted", take_rows(worker));

		worker->config->send(worker->config->context, more);
	}
}
