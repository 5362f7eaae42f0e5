/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The BPF side of sampled runtimes. Nothing is loaded until the first interpreter turns up. The
 * program then hooks the kernel's function that writes samples. Where that is refused it goes on
 * the events instead, and the kernel drops their samples inside other BPF work: it counts those.
 */
#pragma once

#include "code/runtimes/runtimes.h"
#include "code/runtimes/stack_queue.h"

/* It starts zeroed, but for the config. All calls come from the thread that opens the events. */
struct sampler {
	const struct runtimes_config *config;
	struct error failure; /* of loading, which is tried once */
	struct bpf_object *object;
	struct bpf_link *hook;
	struct ring_buffer *ring;
	int program, images, sent_notes, lost;
	size_t notes; /* in this pass */
	struct stack_queue stacks;
};

void sampler__release(struct sampler *sampler);
/* For PERF_EVENT_IOC_SET_BPF; -1 while the events need none. */
int sampler__program(const struct sampler *sampler);

/* From now on the processes of this image are read. The first call loads the program. */
int sampler__add_image(struct sampler *sampler, const struct image_key *key, uint32_t runtime,
		       const struct sampled_image *image, struct error *err);
void sampler__remove_image(struct sampler *sampler, const struct image_key *key);
/* Has the program send the note for this key again. */
void sampler__resend_note(struct sampler *sampler, uint64_t key);

/* Takes in what the program has sent, and lets go of what no sample has come for. */
void sampler__drain(struct sampler *sampler, uint64_t now);
/* The stack that goes with a sample, or NULL. It lasts until the next call. */
const struct sampled_stack *sampler__take(struct sampler *sampler, uint32_t tid, uint64_t ip,
					  uint64_t time);
/* Stacks for which there was no room, or whose sample interrupted the program. */
uint64_t sampler__lost(const struct sampler *sampler);
