/* SPDX-License-Identifier: GPL-2.0-only */
/* One of the kernel's ring buffers. libperf owns it, through a dummy event that never counts. */
#pragma once

#include "record/plan/pace.h"
#include "record/stream/stream.h"

/* For the ring of an event whose periods we choose. lane.period is what its counters were given. */
struct pacing {
	struct pace pace;
	struct pace_reading since_review;
	/* The least and the greatest that living threads may have inherited; 0 for none. */
	uint64_t least_inherited, most_inherited;
};

struct ring {
	struct lane lane;
	struct pacing *pacing; /* or NULL */
	int fd;		       /* to poll, and to redirect events to */
	size_t size;
	size_t alarm_level; /* halfway from where it is drained to full */
	size_t brim;	    /* above this level the kernel may find no room for a record */
	bool timed;	    /* the capture's timer drains it, so it is not polled */
	bool may_rest;	    /* its event has a frequency, so it can go unpolled for a moment */

	/* Of a ring of memory-held, for host_pages.c. */
	int host_fds[NR_MEMORY_TRACEPOINTS];
	size_t nr_host_fds;
	uint64_t time_enabled;

	/* The next record, or NULL, and its time. */
	const struct perf_event_header *record;
	uint64_t time;

	/* It has been so full that the kernel may hold a count of drops that it has not written. */
	bool may_hide_loss;
	uint64_t head_when_full;
	size_t pass_bytes;
	uint64_t read_to, released_to; /* these count all its bytes, as the head does */
	uint64_t head_at_begin;
	struct perf_event_mmap_page *control; /* NULL until the first record */
	struct perf_evlist *evlist;
	struct perf_mmap *map;
	struct perf_cpu_map *cpu_map;
	struct perf_thread_map *thread_map;
	UT_hash_handle hh;
	int key; /* of its event and CPU, in the capture's table */
};

/*
 * like is an attr whose records it will hold. A poll wakes once watermark bytes wait.
 * Returns 0 or a negative errno; -EPERM from the mapping, for want of locked memory, is -ENOBUFS.
 */
int ring__open(struct ring **ring, const struct lane *lane, const struct perf_event_attr *like,
	       size_t size, size_t watermark);
void ring__close(struct ring *ring);
DEFINE_CLEANUP(struct ring *, ring__close)

/* A pass is begin, any number of nexts, end. A record that is left waits for the next pass. */
void ring__begin(struct ring *ring, bool resumed);
void ring__next(struct ring *ring);
void ring__end(struct ring *ring);
/* In a pass: it is over its alarm level, and fills at over half the pace at which it is drained. */
bool ring__is_overflowing(const struct ring *ring);

/* Makes the kernel write the drops that it holds for an idle ring, by writing to it. */
void ring__reveal_loss(struct ring *ring);
