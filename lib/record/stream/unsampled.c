// SPDX-License-Identifier: GPL-2.0-only
/* Keeps in an event's total what it has counted and no sample stands for. */
#include "record/stream/internal.h"

/* After the values of a group. Each of these takes one word when it is empty. */
#define LATER_FIELDS                                                                \
	(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |       \
	 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT_TYPE | \
	 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR |   \
	 PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |  \
	 PERF_SAMPLE_CODE_PAGE_SIZE)

/*
 * Counters that go on will take their samples, so their share is left to them, and so is what has
 * come only now, as it does behind lost samples. A leader whose period we do not choose ends as it
 * would alone, up to a period short on each counter.
 */
static uint64_t find_amount(const struct stream *stream, struct stream_event *event)
{
	struct unsampled *unsampled = &event->unsampled;
	uint64_t counted = unsampled->counted - unsampled->doubled;
	uint64_t amount = counted - MIN(counted, event->stats.count);
	size_t counters =
		2 * stream->nr_cpus + (stream->per_task ? HASH_COUNT(stream->tasks.threads) : 0);
	uint64_t previous = TAKE(unsampled->previous, amount), theirs = counters * event->period;

	if (TAKE(unsampled->saw_double, false)) {
		unsampled->doubled += TAKE(unsampled->previous, 0);
		return 0;
	}
	if (unsampled->closing && (event->planned->frequency || event != event->sampler))
		return amount;
	amount = unsampled->closing ? amount : MIN(amount, previous);
	return amount > theirs + event->period ? amount - theirs : 0;
}

/* It has no address, and is no thread's unless there has only ever been one. */
static void make_sample(struct stream *stream, struct stream_event *event,
			struct stream_sample *sample, uint64_t words[UNSAMPLED_WORDS])
{
	uint64_t type = event->stored.sample_type;
	struct sample_head *head = memset(words, 0, UNSAMPLED_WORDS * sizeof(*words));
	struct thread *thread =
		stream->per_task && stream->tasks.nr_ever == 1 ? stream->tasks.threads : NULL;
	uint64_t *rest = (uint64_t *)(head + 1) + 1;
	size_t count = __builtin_popcountll(type & LATER_FIELDS) +
		       !!(event->stored.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);

	head->header = (struct perf_event_header){ .type = PERF_RECORD_SAMPLE,
						   .size = UNSAMPLED_WORDS * sizeof(*words) };
	head->pid = thread ? thread->process->pid : -1;
	head->tid = thread ? thread->tid : -1;
	/* The size of the raw data counts the padding after it. */
	if (type & PERF_SAMPLE_RAW)
		memcpy(rest + !!(type & PERF_SAMPLE_CALLCHAIN), &(uint32_t){ 4 }, sizeof(uint32_t));
	*sample = (struct stream_sample){ event,
					  thread,
					  head,
					  type,
					  .address = rest - 1,
					  .cpu = &event->unsampled.cpu,
					  .rest = rest,
					  .end = rest + count };
}

int stream__take_unsampled(struct stream *stream, struct stream_event *event,
			   struct stream_sample *sample, uint64_t words[UNSAMPLED_WORDS])
{
	struct unsampled *unsampled = &event->unsampled;
	uint64_t amount =
		TAKE(unsampled->due, false) && !stream->dropping ? find_amount(stream, event) : 0;

	if (!amount)
		return 0;
	unsampled->previous -= amount;
	unsampled->written += amount;
	event->stats.count += amount;
	event->sum += amount;
	make_sample(stream, event, sample, words);
	sample->period = amount;
	return STREAM_SAMPLE;
}
