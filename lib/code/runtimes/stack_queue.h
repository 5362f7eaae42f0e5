/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stacks that the BPF program has read, until their samples come. The program cannot learn a
 * sample's id or time, so the two are joined by thread, pc and nearness in time.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "code/runtimes/sampled.h"

#define STACK_QUEUE_BUCKETS 1024

/* It starts zeroed. */
struct stack_queue {
	struct queued_stack *all; /* these lists have the oldest first */
	struct queued_stack *by_thread[STACK_QUEUE_BUCKETS];
	size_t bytes;
	size_t ring_size; /* it takes that much at once, even if it is over its own limit */
	uint64_t dropped; /* for want of room */
};

void stack_queue__add(struct stack_queue *queue, const struct sampled_stack *stack, size_t size);
/* NULL if there is none for this sample. */
const struct sampled_stack *stack_queue__find(struct stack_queue *queue, uint32_t tid, uint64_t ip,
					      uint64_t time);
/* Once its sample is done with. Those of its thread that no later sample can have go too. */
void stack_queue__remove(struct stack_queue *queue, const struct sampled_stack *stack);
void stack_queue__expire(struct stack_queue *queue, uint64_t now);
void stack_queue__release(struct stack_queue *queue);
