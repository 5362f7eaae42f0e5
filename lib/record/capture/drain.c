// SPDX-License-Identifier: GPL-2.0-only
/* Merges the rings by time, so that each sample meets the task table as it was at that moment. */
#include "record/capture/internal.h"

/* A hundred times what a ring adds to the cost of a poll and a pass. */
#define REST_FOR_A_RING (20 * USEC)
#define SHORTEST_REST MSEC

static void sift_down(struct ring **heap, size_t size, size_t at)
{
	struct ring *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < size; at = child) {
		child += child + 1 < size && heap[child + 1]->time < heap[child]->time;
		if (moving->time <= heap[child]->time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* The byte bound ends a pass when the records' clock is not ours, and so there is no cut. */
static bool is_due(const struct ring *ring, uint64_t cut)
{
	return ring->record && ring->time <= cut && ring->pass_bytes <= 2 * ring->size;
}

/* A thread that inherits nothing goes unsampled until this, so it cannot wait for a stage. */
static int follow_fork(struct capture *capture, const struct perf_event_header *record)
{
	const struct task_record *fork = (const void *)record;

	if (!capture->config.plan->follow_forks || record->type != PERF_RECORD_FORK ||
	    record->size < sizeof(*fork) || fork->pid <= 0)
		return 0;
	return target__follow_fork(capture, fork->pid, fork->tid);
}

/* Each of hundreds of rings wakes a poll at its own marks, and each pass looks at them all. */
static uint64_t rest_after(const struct capture *capture, uint64_t since_last_pass)
{
	uint64_t rest = MIN(capture->longest_rest, HASH_COUNT(capture->rings) * REST_FOR_A_RING);

	return rest >= SHORTEST_REST && since_last_pass < rest ? rest : 0;
}

/*
 * Whatever led to a record from before the cut, such as the mmap of the code that it samples, was
 * in a ring before the cut too. So no margin is needed.
 */
uint64_t capture__begin_pass(struct capture *capture, bool resumed)
{
	bool has_our_clock = capture->config.plan->sideband.use_clockid;
	struct ring_merge *merge = &capture->merge;

	if (!resumed) {
		uint64_t last = TAKE(merge->began, clock__now(CLOCK_MONOTONIC));

		merge->rest = rest_after(capture, merge->began - last);
		merge->cut = has_our_clock ? merge->began - capture->stream->namespace_offset :
					     UINT64_MAX;
	}
	merge->size = 0;
	for (struct ring *ring = capture->rings; ring; ring = ring->hh.next) {
		ring__begin(ring, resumed);
		if (is_due(ring, merge->cut))
			merge->heap[merge->size++] = ring;
	}
	for (size_t i = merge->size / 2; i-- > 0;)
		sift_down(merge->heap, merge->size, i);
	return has_our_clock ? merge->cut : 0;
}

static void drop_taken(struct ring_merge *merge)
{
	if (!TAKE(merge->first_taken, false))
		return;
	ring__next(merge->heap[0]);
	if (!is_due(merge->heap[0], merge->cut))
		merge->heap[0] = merge->heap[--merge->size];
	if (merge->size > 1)
		sift_down(merge->heap, merge->size, 0);
}

/* Acts on what cannot wait for the stream. Gives 1 if the record is to go on, 0, or an error. */
static int look_at(struct capture *capture, struct ring *ring)
{
	if (ring->pacing)
		return pacing__take(capture, ring);
	if (ring->lane.event)
		return 1;
	if (capture->lineage.followed && lineage__follow(capture, ring))
		return -ENOMEM;
	return follow_fork(capture, ring->record) ?: 1;
}

bool capture__next(struct capture *capture, struct ring_record *record)
{
	struct ring_merge *merge = &capture->merge;
	struct ring *ring;
	int verdict;

	do {
		drop_taken(merge);
		if (!merge->size)
			return false;
		ring = merge->heap[0];
		merge->first_taken = true;
		verdict = look_at(capture, ring);
	} while (!verdict);
	if (verdict < 0)
		merge->error = verdict;
	*record = (struct ring_record){ &ring->lane, ring->time, ring->record };
	return true;
}

int capture__end_pass(struct capture *capture)
{
	struct ring_merge *merge = &capture->merge;

	drop_taken(merge);
	for (struct ring *ring = capture->rings; ring; ring = ring->hh.next)
		ring__end(ring);
	return TAKE(merge->error, 0);
}

uint64_t capture__next_pass(const struct capture *capture)
{
	uint64_t wait =
		MIN(capture->pass_interval ?: UINT64_MAX, capture->merge.rest ?: UINT64_MAX);

	return capture->sampling && wait != UINT64_MAX ? capture->merge.began + wait : UINT64_MAX;
}

bool capture__is_behind(const struct capture *capture)
{
	const struct ring *ring = capture->merge.first_taken ? capture->merge.heap[0] : NULL;

	/* No flood of switches is a reason to give a sample less. */
	return ring && !(ring->lane.event && ring->lane.event->planned->off_cpu) &&
	       ring__is_overflowing(ring);
}
