/* SPDX-License-Identifier: GPL-2.0-only */
/* A ledger of a whole host, with no kernel behind it. */
#pragma once

#include "record/memory/ledger.h"

#define FEED_SHIFT 6
#define FEED_PID 7

struct feed {
	struct options options;
	struct plan plan;
	struct plan_group groups[2];
	struct plan_event events[2];
	struct lane lanes[2];
	struct stream *stream;
	struct ledger *ledger;
	pid_t pid; /* of the next hits */
};

static inline void feed__open(struct feed *feed)
{
	*feed = (struct feed){ .plan = { feed->groups, 2, .memory.shift = FEED_SHIFT },
			       .pid = FEED_PID };
	for (uint32_t i = 0; i < NR_MEMORY_TRACEPOINTS; i++)
		feed->plan.memory.tracepoints[i] =
			(struct memory_tracepoint){ i + 1, 8, i >= PROCESS_KILLED ? 0 : 16 };
	for (size_t i = 0; i < 2; i++) {
		feed->groups[i] = (struct plan_group){ &feed->events[i], .nr_events = 1 };
		feed->events[i].memory = i ? MEMORY_ALLOCATED : MEMORY_HELD;
		feed->events[i].attr.sample_period = 1;
		feed->events[i].attr.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	}
	feed->stream = stream__new(&feed->plan, false);
	feed->ledger = ledger__new(feed->stream, &feed->options, 0);
	feed->lanes[0].event = feed->ledger->allocated;
	feed->lanes[1].event = feed->ledger->held;
}

static inline void feed__close(struct feed *feed)
{
	ledger__free(feed->ledger);
	stream__free(feed->stream);
	free(feed->lanes[0].baseline);
}

#define autofeed __attribute__((cleanup(feed__close)))

/* As the pipeline does it. */
static inline void feed__record(struct feed *feed, bool allocated,
				const struct perf_event_header *header)
{
	struct ring_record record = { &feed->lanes[!allocated], 1, header };
	struct stream_sample sample;
	int ret = allocated ? stream__take(feed->stream, &record, &sample) :
			      ledger__take(feed->ledger, &record);

	if (ret == STREAM_SAMPLE)
		ret = ledger__allocate(feed->ledger, &sample);
	if (ret)
		abort();
}

static inline void feed__hit(struct feed *feed, uint16_t which, uint64_t pfn, uint32_t order,
			     uint64_t caller)
{
	struct __attribute__((packed, aligned(8))) {
		struct sample_head head;
		uint64_t chain[4];
		uint32_t size;
		uint16_t id, flags;
		uint32_t pid;
		uint64_t pfn;
		uint32_t order;
	} hit = { { { PERF_RECORD_SAMPLE, 0, sizeof(hit) }, .pid = feed->pid, .tid = feed->pid },
		  { 3, PERF_CONTEXT_USER, 0x1000, caller },
		  20,
		  which + 1,
		  .pfn = pfn,
		  .order = order };

	feed__record(feed, which == PAGE_ALLOCATED, (const void *)&hit);
}
