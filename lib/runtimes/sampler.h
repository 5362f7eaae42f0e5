/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The BPF side of sampled runtimes. An inherited event gets its parent's program only at the fork,
 * so each event has one from the start: five instructions that jump to the real one, which is
 * loaded when the first interpreter turns up.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "runtimes/sampled.h"

struct sampler;

typedef void sampler_note_fn(void *context, const struct sampled_note *note, size_t size);

int sampler__open(struct sampler **sampler, sampler_note_fn *take_note, void *context,
		  struct error *err);
void sampler__close(struct sampler *sampler);
/* For PERF_EVENT_IOC_SET_BPF. */
int sampler__program(const struct sampler *sampler);

/* From now on the processes of this image are read. The first call loads the program. */
int sampler__add_image(struct sampler *sampler, const struct image_key *key, uint32_t runtime,
		       const struct sampled_image *image, struct error *err);
void sampler__remove_image(struct sampler *sampler, const struct image_key *key);
/* Has the program send the note for this key again. */
void sampler__untell(struct sampler *sampler, uint64_t key);

/* Takes in what the program has sent, and lets go of what no sample has come for. */
void sampler__drain(struct sampler *sampler, uint64_t now);
/* The stack that goes with a sample, or NULL. It lasts until the next call. */
const struct sampled_stack *sampler__take(struct sampler *sampler, uint32_t tid, uint64_t ip,
					  uint64_t time);
/* Stacks for which there was no room. */
uint64_t sampler__lost(const struct sampler *sampler);
