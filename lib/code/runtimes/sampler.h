/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The BPF side of sampled runtimes. Nothing is loaded until the first interpreter turns up. The
 * program then hooks the kernel's function that writes samples. Where that is refused it goes on
 * the events instead, and the kernel drops their samples inside other BPF work: it counts those.
 * For --memory another then goes on the tracepoint of new pages.
 */
#pragma once

#include "code/runtimes/inspector.h"
#include "code/runtimes/runtimes.h"
#include "code/runtimes/stack_queue.h"

/* It starts zeroed, but for the config. All calls but the load are the drain thread's. */
struct sampler {
	const struct runtimes_config *config;
	struct error failure; /* of loading, which is tried once */
	bool is_loaded, has_had_image;
	bool was_woken; /* ever, so there are functions that must be read in time */
	struct bpf_object *object;
	struct bpf_link *hook, *page_hook;
	struct ring_buffer *ring;
	int program, images, sent_notes, lost;
	size_t nr_notes;  /* in this pass */
	struct buf notes; /* for the next batch, each after a word with its size */
	struct stack_queue stacks;
	struct buf joined;
};

void sampler__release(struct sampler *sampler);
/* For PERF_EVENT_IOC_SET_BPF; -1 while the events need none. */
int sampler__program(const struct sampler *sampler);

/* Readable when the program asks for a pass, until the next drain; or -1. */
int sampler__wakeup_fd(const struct sampler *sampler);

/* For a chore. recorder is the thread that opens the events. Returns 0 or a negative errno. */
int sampler__load(struct sampler *sampler, pid_t recorder);
void sampler__end_load(struct sampler *sampler, int result);

static inline bool sampler__was_tried(const struct sampler *sampler)
{
	return sampler->is_loaded || sampler->failure.code;
}

/* From now on the processes of this image are read. */
int sampler__add_image(struct sampler *sampler, const struct image_key *key,
		       const struct image_entry *entry, struct error *err);
void sampler__remove_image(struct sampler *sampler, const struct image_key *key);
/* Has the program send the note for this key again. */
void sampler__resend_note(struct sampler *sampler, uint64_t key);

/* Takes in what the program has sent, and lets go of what no sample has come for. */
void sampler__drain(struct sampler *sampler, uint64_t now);
/* The notes wait for a batch that is sent anyway, unless they are many. */
bool sampler__has_many_notes(const struct sampler *sampler);
void sampler__add_notes(struct sampler *sampler, struct inspector *inspector);
/* The stack that goes with a sample, or NULL. It is in the queue, and lasts until the next call. */
const struct sampled_stack *sampler__find(struct sampler *sampler, uint32_t tid, uint64_t ip,
					  uint64_t time);
/* Tells a step's inquiry of the sample's parked frames. Gives its data: the stack, then those. */
const void *sampler__add_parked(struct sampler *sampler, const struct runtime_sample *sample,
				struct inquiry *inquiry, const void *stack);
/* Stacks for which there was no room, or whose sample interrupted the program. */
uint64_t sampler__lost(const struct sampler *sampler);
