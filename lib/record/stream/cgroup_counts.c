// SPDX-License-Identifier: GPL-2.0-only
#include "record/stream/cgroup_counts.h"

#include "perfdata/cycle_time.h"
#include "perfdata/off_cpu.h"

#define ROOT_CGROUP_ID 1

/*
 * The first clock, or else the first cycles. A whole CPU's clock that is only read would give the
 * idle time to whoever is sampled next.
 */
static const char *find_time_event(const struct stream *stream, const struct cgroup_counts *counts)
{
	const char *cycles = NULL;

	for (size_t i = 0; i < counts->nr_events; i++) {
		const struct perf_event_attr *attr = &stream->events[i].planned->attr;
		const struct counted_event *event = &counts->events[i];

		if (event->name && attr__is_cpu_time(attr) &&
		    (attr->sample_period || !counts->whole_cpus))
			return event->name;
		if (!cycles && event->is_cycles)
			cycles = event->name;
	}
	return cycles;
}

int cgroup_counts__start(struct stream *stream, const struct header *header, name_events *name,
			 bool whole_cpus)
{
	struct cgroup_counts *counts = stream->cgroup_counts = calloc(1, sizeof(*counts));
	const char *timed;

	if (!counts || !(counts->events = calloc(stream->nr_events, sizeof(*counts->events))))
		return -ENOMEM;
	counts->nr_events = stream->nr_events;
	counts->whole_cpus = whole_cpus;
	if (name(header, counts->events))
		return -ENOMEM;
	timed = find_time_event(stream, counts);
	counts->has_time = timed;
	for (struct counted_event *e = counts->events; e < counts->events + counts->nr_events; e++)
		e->gives_time = timed && e->name && !strcmp(e->name, timed);
	return 0;
}

void cgroup_row__free(struct cgroup_row *row)
{
	free(row->path);
	free(row->labels);
	free(row);
}

struct cgroup_row *cgroup_counts__take(struct cgroup_counts *counts)
{
	struct cgroup_row *row = counts->rows;

	if (row)
		HASH_DEL(counts->rows, row);
	counts->recent = NULL;
	return row;
}

void cgroup_counts__free(struct cgroup_counts *counts)
{
	if (!counts)
		return;
	while (counts->rows)
		cgroup_row__free(cgroup_counts__take(counts));
	for (size_t i = 0; i < counts->nr_events; i++)
		free(counts->events[i].name);
	free(counts->events);
	free(counts);
}

int cgroup_counts__select(struct stream *stream, uint64_t id)
{
	struct cgroup_counts *counts = stream->cgroup_counts;
	struct cgroup_row *row = counts->recent;
	const struct cgroup *cgroup;

	if (row && row->id == id)
		return 0;
	HASH_FIND(hh, counts->rows, &id, sizeof(id), counts->recent);
	if (counts->recent)
		return 0;
	cgroup = tasks__find_cgroup(&stream->tasks, id);
	if (!cgroup) {
		id = 0;
		HASH_FIND(hh, counts->rows, &id, sizeof(id), counts->recent);
		if (counts->recent)
			return 0;
	}
	row = calloc(1, sizeof(*row) + counts->nr_events * sizeof(*row->events));
	if (!row)
		return -ENOMEM;
	if (cgroup &&
	    (!(row->path = strdup(cgroup->path)) ||
	     (cgroup->labels.size && !(row->labels = strdup(labels__text(&cgroup->labels)))))) {
		cgroup_row__free(row);
		return -ENOMEM;
	}
	row->id = id;
	HASH_ADD(hh, counts->rows, id, sizeof(id), row);
	counts->recent = row;
	return 0;
}

static uint64_t time_of_cycles(const struct stream *stream, const struct stream_sample *sample,
			       const struct stream_event *event, double cycles, double running)
{
	struct cgroup_counts *counts = stream->cgroup_counts;
	const struct baseline *last = sample->baseline;
	const struct cycle_step step = {
		cycles,		  running, 1, sample->head->time, last ? last->time : 0,
		stream->per_task, !last
	};

	if (last && TAKE(counts->speed_file, stream->file.number) != stream->file.number)
		counts->speed = 0;
	return cycle_time__estimate(&event->stored, &step, &counts->speed);
}

/*
 * Tasks outside our pid namespace have pid 0 as the idle task has, but mostly another cgroup. What
 * a whole CPU has counted with no sample may be idle time too.
 */
static bool may_be_idle(const struct cgroup_counts *counts, const struct stream_sample *sample)
{
	return counts->whole_cpus &&
	       (!sample->baseline ||
		(!sample->head->pid && stream_sample__cgroup(sample) <= ROOT_CGROUP_ID));
}

void cgroup_counts__add(struct stream *stream, const struct stream_sample *sample,
			const struct stream_event *event, uint64_t step, uint64_t running)
{
	struct cgroup_counts *counts = stream->cgroup_counts;
	size_t index = event - stream->events;
	uint64_t time = step;

	counts->recent->events[index].count += step;
	if (!counts->events[index].gives_time || !step)
		return;
	if (counts->events[index].is_cycles)
		time = time_of_cycles(stream, sample, event, (double)step, (double)running);
	if (!may_be_idle(counts, sample))
		counts->recent->events[index].cpu_time += time;
}
