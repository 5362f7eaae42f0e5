// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/stack_queue.h"

#include <string.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define MAX_BYTES (8 << 20)
/* Longer than a sample waits for its unwind tables. */
#define MAX_AGE (6 * SEC)
/*
 * A sample's time is taken just before the program runs, or on older kernels just after. That is
 * microseconds, unless a hypervisor takes the CPU in between.
 */
#define MAX_SKEW (5 * MSEC)

struct queued_stack {
	struct queued_stack *prev, *next;
	struct queued_stack *prev_of_thread, *next_of_thread;
	size_t size;
	uint64_t words[];
};

static const struct sampled_stack *stack_of(const struct queued_stack *queued)
{
	return (const struct sampled_stack *)queued->words;
}

static struct queued_stack **bucket(struct stack_queue *queue, uint32_t tid)
{
	return &queue->by_thread[tid % STACK_QUEUE_BUCKETS];
}

static struct queued_stack *unqueue(struct stack_queue *queue, struct queued_stack *queued)
{
	struct queued_stack **list = bucket(queue, stack_of(queued)->tid);

	DL_DELETE(queue->all, queued);
	DL_DELETE2(*list, queued, prev_of_thread, next_of_thread);
	queue->bytes -= queued->size;
	return queued;
}

void stack_queue__add(struct stack_queue *queue, const struct sampled_stack *stack, size_t size)
{
	struct queued_stack *queued = malloc(sizeof(*queued) + size);
	struct queued_stack **list = bucket(queue, stack->tid);

	queue->dropped += !queued;
	if (!queued)
		return;
	queued->size = sizeof(*queued) + size;
	memcpy(queued->words, stack, size);
	for (; queue->bytes + queued->size > MAX(queue->ring_size, MAX_BYTES); queue->dropped++)
		free(unqueue(queue, queue->all));
	queue->bytes += queued->size;
	DL_APPEND(queue->all, queued);
	DL_APPEND2(*list, queued, prev_of_thread, next_of_thread);
}

static uint64_t skew(const struct sampled_stack *stack, uint64_t time)
{
	return time < stack->began ? stack->began - time :
	       time > stack->ended ? time - stack->ended :
				     0;
}

const struct sampled_stack *stack_queue__find(struct stack_queue *queue, uint32_t tid, uint64_t ip,
					      uint64_t time)
{
	const struct sampled_stack *best = NULL;

	for (struct queued_stack *each = *bucket(queue, tid); each; each = each->next_of_thread) {
		const struct sampled_stack *stack = stack_of(each);

		if (stack->tid != tid)
			continue;
		if (stack->ip == ip && skew(stack, time) < (best ? skew(best, time) : MAX_SKEW))
			best = stack;
		else if (stack->began > time && (best || stack->began > time + MAX_SKEW))
			break;
	}
	return best;
}

void stack_queue__remove(struct stack_queue *queue, const struct sampled_stack *stack)
{
	struct queued_stack *each = *bucket(queue, stack->tid), *next;

	for (; stack_of(each) != stack; each = next) {
		next = each->next_of_thread;
		if (stack_of(each)->tid == stack->tid &&
		    stack_of(each)->ended + 2 * MAX_SKEW < stack->began)
			free(unqueue(queue, each));
	}
	free(unqueue(queue, each));
}

void stack_queue__expire(struct stack_queue *queue, uint64_t now)
{
	while (queue->all && stack_of(queue->all)->ended + MAX_AGE < now)
		free(unqueue(queue, queue->all));
}

void stack_queue__release(struct stack_queue *queue)
{
	stack_queue__expire(queue, UINT64_MAX);
}
