// SPDX-License-Identifier: GPL-2.0-only
/* The counts of each thread at its exit, for --stat. */
#include "record/stream/internal.h"

/* What the children of one opened group have counted, all of which the kernel adds to it. */
struct child_totals {
	UT_hash_handle hh;
	uint64_t id;
	uint64_t values[PLAN_MAX_GROUP_SIZE];
};

struct read_record {
	struct perf_event_header header;
	pid_t pid, tid;
	uint64_t reading[];
};

/* perf takes a READ record as one event's, whatever the read format, so each gets its own. */
static void write_totals(struct stream *stream, const struct stream_event *leader, pid_t pid,
			 pid_t tid, const struct reading *reading, const uint64_t *less)
{
	for (size_t i = 0; i < reading->nr && !stream->dropping; i++) {
		uint64_t value = reading->values[i * reading->stride] - (less ? less[i] : 0);
		uint64_t fields[] = { value, reading->enabled, reading->running, leader[i].id };
		size_t start;

		if (!value)
			continue;
		stream->file.has_totals = true;
		start = record__begin(stream, PERF_RECORD_READ, 0);
		buf__add_u32(&stream->out, pid);
		buf__add_u32(&stream->out, tid);
		buf__add(&stream->out, fields, sizeof(fields));
		record__end(stream, start, &leader[i], pid, tid);
	}
}

static struct child_totals *find_children(struct stream *stream, const struct reading *reading)
{
	struct child_totals *totals;

	HASH_FIND(hh, stream->child_totals, &reading->values[1], sizeof(uint64_t), totals);
	return totals;
}

int totals__feed(struct stream *stream, struct lane *lane, const struct perf_event_header *record)
{
	const struct read_record *read = (const void *)record;
	const struct stream_event *leader = lane->event->leader;
	struct child_totals *totals;
	struct reading reading;

	/* The group is reported again, ever smaller, as each of its events is taken down. */
	if (!reading__parse(&reading, leader->planned->attr.read_format, read->reading,
			    (const uint64_t *)record + record->size / 8) ||
	    reading.nr != leader->group_size)
		return 0;

	totals = find_children(stream, &reading);
	if (!totals) {
		totals = calloc(1, sizeof(*totals));
		if (!totals)
			return -ENOMEM;
		totals->id = reading.values[1];
		HASH_ADD(hh, stream->child_totals, id, sizeof(uint64_t), totals);
	}
	for (size_t i = 0; i < reading.nr; i++)
		totals->values[i] += reading.values[i * reading.stride];
	write_totals(stream, leader, read->pid, read->tid, &reading, NULL);
	return 0;
}

int stream__thread_totals(struct stream *stream, const struct stream_event *leader, pid_t pid,
			  pid_t tid, const struct reading *reading)
{
	struct child_totals *children = find_children(stream, reading);

	/* If a child's record was lost, its share cannot be told from this thread's own. */
	if (!leader->planned->attr.inherit || !event_stats__lost(&leader->stats))
		write_totals(stream, leader, pid, tid, reading, children ? children->values : NULL);
	if (children) {
		HASH_DEL(stream->child_totals, children);
		free(children);
	}
	return stream->out.failed ? -ENOMEM : 0;
}

void totals__release(struct stream *stream)
{
	HASH_FREE_ALL(stream->child_totals);
}
