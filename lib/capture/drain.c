// SPDX-License-Identifier: GPL-2.0-only
/* Merges the rings by time, so that each sample meets the task table as it was at that moment. */
#include "base/clock.h"
#include "capture/internal.h"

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
	const pid_t *ids = (const pid_t *)(record + 1); /* pid, its parent's, then tid */

	if (!capture->config.plan->follow_forks ||
	    record->size < sizeof(*record) + 4 * sizeof(*ids) || ids[0] <= 0)
		return 0;
	return target__follow_fork(capture, ids[0], ids[2]);
}

static int merge(struct capture *capture, uint64_t cut)
{
	const struct capture_stage *stage = &capture->config.stage;
	struct ring **heap = capture->heap;
	size_t size = 0;

	for (size_t i = 0; i < capture->nr_rings; i++) {
		ring__begin(capture->rings[i]);
		if (is_due(capture->rings[i], cut))
			heap[size++] = capture->rings[i];
	}
	for (size_t i = size / 2; i-- > 0;)
		sift_down(heap, size, i);

	while (size) {
		struct ring *ring = heap[0];
		int ret = stage->context ? stage->feed(stage->context, &ring->lane, ring->record,
						       ring->time) :
					   stream__feed(capture->stream, &ring->lane, ring->record,
							ring->time);

		if (!ret && ring->record->type == PERF_RECORD_FORK)
			ret = follow_fork(capture, ring->record);
		ring__next(ring);
		if (ret)
			return ret;
		if (!is_due(ring, cut))
			heap[0] = heap[--size];
		if (size > 1)
			sift_down(heap, size, 0);
	}
	return 0;
}

/* A ring was over half full, and the next pass is due after less rest than this one took. */
static int merge_through_stage(struct capture *capture, uint64_t cut)
{
	const struct capture_stage *stage = &capture->config.stage;
	uint64_t began = clock__now(CLOCK_MONOTONIC);
	int ret = stage->begin_pass(stage->context, began < capture->behind_until);

	ret = ret ?: merge(capture, cut);
	for (size_t i = 0; i < capture->nr_rings; i++)
		if (capture->rings[i]->pass_bytes > capture->rings[i]->size / 2)
			capture->behind_until = 2 * clock__now(CLOCK_MONOTONIC) - began;
	return ret;
}

/*
 * Whatever led to a record from before the cut, such as the mmap of the code that it samples, was
 * in a ring before the cut too. So no margin is needed.
 */
int capture__drain(struct capture *capture, struct error *err)
{
	bool our_clock = capture->config.plan->sideband.use_clockid;
	uint64_t cut = our_clock ? stream__now(capture->stream) : UINT64_MAX;
	int ret = capture->config.stage.context ? merge_through_stage(capture, cut) :
						  merge(capture, cut);

	for (size_t i = 0; i < capture->nr_rings; i++)
		if (ring__end(capture->rings[i]))
			ret = -ENOMEM;
	if (our_clock && capture__held_from(capture) == UINT64_MAX)
		capture->stream->time = MAX(capture->stream->time, cut);
	return ret ? error__errno(err, -ret, "cannot take in the kernel's records") : 0;
}
