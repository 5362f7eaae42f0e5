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

static int merge(struct capture *capture, uint64_t cut)
{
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
		int ret = stream__feed(capture->stream, &ring->lane, ring->record, ring->time);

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

/*
 * Whatever led to a record from before the cut, such as the mmap of the code that it samples, was
 * in a ring before the cut too. So no margin is needed.
 */
int capture__drain(struct capture *capture, struct error *err)
{
	bool our_clock = capture->config.plan->sideband.use_clockid;
	uint64_t cut = our_clock ? stream__now(capture->stream) : UINT64_MAX;
	int ret = merge(capture, cut);

	for (size_t i = 0; i < capture->nr_rings; i++)
		if (ring__end(capture->rings[i]))
			ret = -ENOMEM;
	if (our_clock)
		capture->stream->time = MAX(capture->stream->time, cut);
	return ret ? error__errno(err, -ret, "cannot take in the kernel's records") : 0;
}
