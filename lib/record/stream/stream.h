/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns the kernel's records, given in time order, into those of files that each stand alone.
 *
 * Side-band records only update the task table. A task, mapping or cgroup is announced in a file
 * just before the first sample that needs it. Group values are rebased, and the kernel's many ids
 * become one for each event. It calls nothing outside itself.
 */
#pragma once

#include "base/clock.h"
#include "perfdata/header.h"
#include "record/plan/plan.h"
#include "record/stream/records.h"
#include "record/stream/tasks.h"

/* The counts of one event, since the stream began. */
struct event_stats {
	uint64_t samples;
	uint64_t throttled;
	uint64_t count;
	uint64_t surplus; /* samples beyond its frequency, whose counts went to the next */
	uint64_t enabled; /* these two are kept for the event that samples first in its group */
	uint64_t running;
	/* The same from read(), which misses some of the enabled time of children that ended. */
	uint64_t enabled_by_read;
	uint64_t running_by_read;
	/* The kernel reports the same drops in two ways, and either can fall short. */
	uint64_t lost_in_band;
	uint64_t lost_by_read;
	uint64_t surplus_lost; /* drops that are in neither, since they were surplus */
	uint64_t dropped;      /* for want of room in the output, or for our BPF program */
	uint64_t lost_due;     /* what the files are to have by the stream's losses_due */
	uint64_t lost_in_files;
};

static inline uint64_t event_stats__lost(const struct event_stats *stats)
{
	return MAX(stats->lost_in_band, stats->lost_by_read) + stats->dropped;
}

/*
 * What an event has counted that no sample stands for: the counts of tasks since their last
 * samples, which those that have ended will never take. See stream__take_unsampled().
 */
struct unsampled {
	bool kept;	   /* for this event; its capture then sets the next four */
	bool due;	   /* they are new */
	bool closing;	   /* sampling has stopped */
	uint64_t counted;  /* by read(), before the last pass */
	uint64_t cpu;	   /* one that it samples on */
	uint64_t previous; /* how much was unsampled the time before */
	uint64_t written;  /* and not yet found in a later sample's step */
	uint64_t doubled;  /* by tasks that have the event twice */
	bool saw_double;
};

/* An event's times by read() when it was last measured, and its share of the PMU up to then. */
struct turns {
	uint64_t enabled, running;
	double share; /* 0 until it is known */
};

/* Events are numbered through the plan, group after group. */
struct stream_event {
	struct plan_event *planned;
	struct stream_event *leader;  /* the first of its group */
	struct stream_event *sampler; /* the first of them that samples */
	size_t group_size;
	/* Its counts stand for only some of its tasks' time in any case, as it is on some CPUs. */
	bool partial;
	struct turns sealed_turns; /* measured for each file */
	uint64_t period;	   /* the longest that it has now */
	struct perf_event_attr stored;
	uint64_t id;  /* in the current file */
	uint64_t sum; /* of its counts in the current file; and likewise the times */
	uint64_t sum_enabled;
	uint64_t sum_running;
	struct event_stats stats;
	struct unsampled unsampled;
	bool refuses_program;  /* the stages have a BPF program that it cannot take */
	struct buf opened_ids; /* the kernel's, for each time that we opened it, and so rising */
};

/* The records of one ring: those of one sampling event on one CPU, or that CPU's side band. */
struct lane {
	struct stream_event *event; /* NULL for the side band */
	uint32_t cpu;
	struct baseline *baseline; /* for a counter that covers every task */
	uint64_t period;	   /* of a paced event; and when that was last shortened */
	uint64_t shortened_at;
};

struct ring_record {
	struct lane *lane;
	uint64_t time;
	const struct perf_event_header *header; /* the rest of it follows */
};

/* A sample between being taken and being written. Its pointers lead into the record. */
struct stream_sample {
	struct stream_event *event;
	struct thread *thread; /* NULL for the idle task, and outside our pid namespace */
	const struct sample_head *head;
	uint64_t type;
	const uint64_t *address; /* each of these is where the field is, or would be */
	const uint64_t *cpu;
	const uint64_t *read;
	const uint64_t *rest;
	const uint64_t *end;
	uint64_t id;	   /* of the event that we opened, unless it is another recorder's */
	uint64_t instance; /* of the copy that counted it, or 0 if the sample does not say */
	struct reading reading;
	struct baseline *baseline; /* to be moved on when it is written; or NULL */
	uint64_t period;	   /* for the file */
};

/* A map that the sample at hand needs. */
struct needed_map {
	const struct thread *thread; /* NULL for the kernel's */
	struct map map;
	bool unwritten;
	bool first_use; /* of its dso in this file, and so the moment to find its build-id */
};

/* What the header of the current file must say. */
struct stream_file {
	uint64_t number;
	uint64_t first_announcement;
	uint64_t first_time; /* of its samples */
	uint64_t last_time;
	struct dso **dsos;
	size_t nr_dsos;
	bool has_totals; /* READ records */
	bool has_losses; /* LOST_SAMPLES records */
};

struct stream {
	const struct plan *plan;
	struct stream_event *events;
	size_t nr_events;
	bool per_task;		   /* each counter counts one task, not a CPU or a cgroup */
	size_t nr_cpus;		   /* that have counters */
	uint64_t namespace_offset; /* see clock__namespace_offset() */

	struct tasks tasks;
	struct child_totals *child_totals;
	struct cgroup_counts *cgroup_counts; /* NULL if none are kept */
	uint64_t announcements;
	uint64_t time;	     /* of the latest record */
	uint64_t losses_due; /* if not 0, no loss is booked before this time */
	struct event_stats sideband;

	struct stream_file file;
	struct buf out;
	struct needed_map *needed_maps;
	size_t nr_needed_maps;
	struct buf last_chain; /* the last whose maps were found, with its length first */
	uint64_t nr_chains;
	bool dropping; /* the output has no room: samples are booked as lost */
};

/* The plan must outlive the stream. */
struct stream *stream__new(const struct plan *plan, bool per_task);
void stream__free(struct stream *stream);
DEFINE_CLEANUP(struct stream *, stream__free)

/* The time by the records' clock. */
static inline uint64_t stream__now(const struct stream *stream)
{
	return clock__now(CLOCK_MONOTONIC) - stream->namespace_offset;
}

/* A record's time by the wall clock, as that stands now. */
static inline uint64_t stream__wall_time(const struct stream *stream, uint64_t time)
{
	return clock__now(CLOCK_REALTIME) - stream__now(stream) + time;
}

/* When a record happened; 0 if it is too short to say. */
static inline uint64_t lane__time(const struct lane *lane, const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;
	uint64_t type = lane->event ? lane->event->planned->attr.sample_type : 0;
	size_t nr_words = record->size / 8, from_end;

	if (record->type == PERF_RECORD_SAMPLE)
		return nr_words > 4 ? words[4] : 0;
	from_end = 2 + !!(type & PERF_SAMPLE_STREAM_ID) + !!(type & PERF_SAMPLE_CPU);
	return nr_words > from_end ? words[nr_words - from_end] : 0;
}

static inline bool stream__has_announced(const struct stream *stream, const struct thread *thread)
{
	return thread->announced == thread->process->announced &&
	       thread->announced >= stream->file.first_announcement;
}

/* Whether /proc knows more about a sample's thread than the task table does. */
static inline bool stream__needs_loading(const struct stream *stream, const struct thread *thread)
{
	return thread->process->stale ||
	       (!thread->comm[0] && !stream__has_announced(stream, thread));
}

/* Finds a sample's fields as far as its group's values. False if it lacks some. */
bool stream_sample__parse_head(struct stream_sample *sample, const struct stream_event *event,
			       const struct perf_event_header *record);

/* The id of its cgroup, or 0 if it does not say. */
static inline uint64_t stream_sample__cgroup(const struct stream_sample *sample)
{
	uint64_t later = sample->type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE);

	return sample->type & PERF_SAMPLE_CGROUP ? sample->end[-1 - __builtin_popcountll(later)] :
						   0;
}

/* NULL if the sample does not say, or its cgroup is unknown. */
static inline struct cgroup *stream__find_cgroup(struct stream *stream,
						 const struct stream_sample *sample)
{
	uint64_t id = stream_sample__cgroup(sample);

	return id ? tasks__find_cgroup(&stream->tasks, id) : NULL;
}

#define STREAM_SAMPLE 1

/*
 * Applies a record to the task table and the stats. Returns 0 or -ENOMEM; or STREAM_SAMPLE for a
 * sample that is to be kept. That is then written, or taken again, before any other record.
 */
int stream__take(struct stream *stream, const struct ring_record *record,
		 struct stream_sample *sample);
/* Announces its thread, and lists the maps that the file lacks for it in needed_maps. */
int stream__find_maps(struct stream *stream, const struct stream_sample *sample);
/* Empties needed_maps, so that the next sample that needs them lists them again. */
void stream__put_off_maps(struct stream *stream);
/* Has the file's header say that it needs this saved list, though no map of its own has the id. */
int stream__list_jit_id(struct stream *stream, const struct build_id *id);
/* Writes those maps, with the build-ids that they have by now. The second adds the sample. */
int stream__write_maps(struct stream *stream);
int stream__write_sample(struct stream *stream, struct stream_sample *sample);
/*
 * These name the samples that follow by a process that is not in the task table, and whose maps
 * have been identified. Whoever has its numbers now is announced again when next sampled.
 */
int stream__announce_copy(struct stream *stream, const struct process *copy);
void stream__announce_thread_of_copy(struct stream *stream, const struct process *copy, pid_t tid,
				     const char *comm);

/*
 * After a pass that has left no record behind. Gives STREAM_SAMPLE, with one that has no address
 * and is made in words, if the event has counted more than its samples will stand for; or else 0.
 */
#define UNSAMPLED_WORDS 32
int stream__take_unsampled(struct stream *stream, struct stream_event *event,
			   struct stream_sample *sample, uint64_t words[UNSAMPLED_WORDS]);

bool stream_event__has_id(const struct stream_event *event, uint64_t id);
/* The kernel's id is of an event that has been closed, so its threads may go on with another. */
void stream_event__forget_id(struct stream_event *event, uint64_t id);

/* Writes the totals of a thread that we attached to, from a read of its group after its exit. */
int stream__thread_totals(struct stream *stream, const struct stream_event *leader, pid_t pid,
			  pid_t tid, const struct reading *reading);

/* Writes the losses that no file holds yet. */
void stream__book_losses(struct stream *stream);
/*
 * A loss may be known before the records that precede it have been given, and a reader looks for
 * its hole before its booking. This books those known now when the stream reaches the time.
 */
void stream__put_off_losses(struct stream *stream, uint64_t time);
/* No record from before this time is to come. */
void stream__advance(struct stream *stream, uint64_t time);

/*
 * Starts a new file; stream->out must be empty. Files with different id sets can be joined into
 * one, since perf keeps a running sum for each id. The last file goes to ended, unless NULL.
 */
void stream__begin_file(struct stream *stream, uint64_t id_set, struct stream_file *ended);
void stream_file__release(struct stream_file *file);

/* Works out an event's share of the PMU since the last call, unless that is too short a time. */
void turns__measure(struct turns *turns, const struct stream_event *event, uint64_t shortest);
/* Does so for each event, for a file that is to be sealed. */
void stream__measure_turns(struct stream *stream);

/* Adds the events and groups, with the ids of a run of id sets. */
int stream__describe(const struct stream *stream, uint64_t first_id_set, size_t nr_id_sets,
		     struct header *header);
/* Adds the build-ids and the time range of files that are to be one. */
int stream_file__describe(const struct stream_file *files, size_t nr_files, struct header *header);
