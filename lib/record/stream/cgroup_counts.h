/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What each cgroup has counted since its row was last taken. A count goes to the cgroup of the
 * sample that has it in the file, so a reader of the file comes to the same sums.
 */
#pragma once

#include "record/stream/stream.h"

struct cgroup_row {
	UT_hash_handle hh;
	uint64_t id;  /* 0 for the samples whose cgroup is unknown */
	char *path;   /* then NULL */
	char *labels; /* of its container; or NULL */
	struct {
		uint64_t count; /* not scaled for turns on the PMU, and nor is the next */
		uint64_t cpu_time;
	} events[];
};

struct counted_event {
	char *name;	 /* as reports have it, so equal for those that are one; NULL if left out */
	bool is_cycles;	 /* these two come from a name_events */
	bool gives_time; /* it is the measure of CPU time */
	struct turns turns;
};

/* Names each event of a header. Returns 0 or -ENOMEM. */
typedef int name_events(const struct header *header, struct counted_event *events);

struct cgroup_counts {
	struct counted_event *events; /* numbered as the stream's */
	size_t nr_events;
	bool has_time;
	bool whole_cpus; /* the counters run while a CPU is idle too */
	struct cgroup_row *rows, *recent;
	double speed; /* the most cycles in a nanosecond so far in this file */
	uint64_t speed_file;
};

/* Has the stream keep them from now on. The header describes it. Returns 0 or -ENOMEM. */
int cgroup_counts__start(struct stream *stream, const struct header *header, name_events *name,
			 bool whole_cpus);
void cgroup_counts__free(struct cgroup_counts *counts);

/* Makes a cgroup's row the recent one, which the next function adds to. Returns 0 or -ENOMEM. */
int cgroup_counts__select(struct stream *stream, uint64_t id);
/* running is how long the group has run since its last sample, or 0 if that is unknown. */
void cgroup_counts__add(struct stream *stream, const struct stream_sample *sample,
			const struct stream_event *event, uint64_t step, uint64_t running);

/* Takes out a row, or gives NULL. */
struct cgroup_row *cgroup_counts__take(struct cgroup_counts *counts);
void cgroup_row__free(struct cgroup_row *row);
