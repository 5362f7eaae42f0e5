// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the paced events at their frequencies: tells each pace what happens, and acts on it. */
#include "base/clock.h"
#include "record/capture/internal.h"

/* The first reviews come early, since the first periods are guesses. */
#define FIRST_INTERVAL (30 * MSEC)
#define LONGEST_INTERVAL (800 * MSEC)
/* A review is a system call for each thread and CPU. Reviews take at most 1/N of the time. */
#define REVIEW_TIME_DIVISOR 500

static void apply_period(struct capture *capture, struct ring *ring)
{
	uint64_t before = TAKE(ring->lane.period, ring->pacing->pace.period);

	if (ring->lane.period < before)
		ring->lane.shortened_at = stream__now(capture->stream);
	if (ring->lane.period != before)
		capture__give_period(capture, ring->lane.event, (int)ring->lane.cpu,
				     ring->lane.period);
	ring->lane.event->period = MAX(ring->lane.event->period, ring->lane.period);
}

static int take_sample(struct capture *capture, struct ring *ring)
{
	struct stream_event *event = ring->lane.event;
	struct stream_sample sample;
	uint64_t counter;
	bool wanted;

	if (!stream_sample__parse_head(&sample, event, ring->record))
		return 1;
	counter = sample.id << 32 ^ (capture->stream->per_task ? (uint32_t)sample.head->tid : 0);
	wanted = pace__take(&ring->pacing->pace, counter,
			    sample.reading.values[(event - event->leader) * sample.reading.stride],
			    ring->time);
	event->stats.surplus += !wanted;
	if (ring->pacing->pace.period == ring->lane.period)
		return wanted;
	apply_period(capture, ring);
	return lineage__renew(capture) ?: wanted;
}

int pacing__take(struct capture *capture, struct ring *ring)
{
	const uint64_t *words = (const uint64_t *)ring->record;
	struct event_stats *stats = &ring->lane.event->stats;
	uint64_t lost;

	if (ring->record->type == PERF_RECORD_SAMPLE)
		return take_sample(capture, ring);
	if (ring->record->type != PERF_RECORD_LOST || ring->record->size < 3 * sizeof(*words))
		return 1;
	/* A flood overflows a ring with samples that would have been left out. */
	lost = pace__wanted(&ring->pacing->pace, words[2], ring->time);
	stats->lost_in_band += lost;
	stats->surplus_lost += words[2] - lost;
	stats->surplus += words[2] - lost;
	return 0;
}

static void review_event(struct capture *capture, struct stream_event *event, uint64_t span)
{
	struct pace_reading all = { 0 };

	for (const struct ring *ring = capture->rings; ring; ring = ring->hh.next) {
		if (ring->lane.event != event)
			continue;
		all.count += ring->pacing->since_review.count;
		all.running += ring->pacing->since_review.running;
	}
	event->period = 0;
	for (struct ring *ring = capture->rings; ring; ring = ring->hh.next) {
		if (ring->lane.event != event)
			continue;
		ring->pacing->pace.frequency = event->planned->frequency;
		pace__review(&ring->pacing->pace,
			     TAKE(ring->pacing->since_review, (struct pace_reading){ 0 }), all,
			     span);
		apply_period(capture, ring);
	}
}

int pacing__review(struct capture *capture, bool closing)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC), began, cost;
	struct stream *stream = capture->stream;
	const struct readout *sums = NULL;

	if (!closing &&
	    (!capture->sampling || now < capture->last_review + capture->review_interval))
		return 0;
	began = clock__now(CLOCK_THREAD_CPUTIME_ID);
	for (size_t i = 0; i < stream->nr_events; i++) {
		struct stream_event *event = &stream->events[i];

		if (!event->unsampled.kept)
			continue;
		sums = sums ?: capture__read_events(capture);
		event->unsampled.counted = sums[i].count;
		cpus__for_each(cpu, &capture->cpus)
			if (capture__samples_on(capture, event, cpu))
				event->unsampled.cpu = cpu;
		event->unsampled.due = true;
		event->unsampled.closing = closing;
		if (event->planned->frequency && !closing && capture->last_review)
			review_event(capture, event, now - capture->last_review);
	}
	cost = clock__now(CLOCK_THREAD_CPUTIME_ID) - began;
	capture->last_review = now;
	capture->review_interval = MIN(2 * capture->review_interval, LONGEST_INTERVAL);
	capture->review_interval =
		MAX(MAX(capture->review_interval, FIRST_INTERVAL), REVIEW_TIME_DIVISOR * cost);
	return closing ? 0 : lineage__renew(capture);
}

uint64_t capture__next_review(const struct capture *capture)
{
	for (size_t i = 0; capture->sampling && i < capture->stream->nr_events; i++)
		if (capture->stream->events[i].planned->frequency &&
		    capture->review_interval < LONGEST_INTERVAL)
			return capture->last_review + capture->review_interval;
	return UINT64_MAX;
}
