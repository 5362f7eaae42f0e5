/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF program is told of the processes, and loading it when the first needs it. */
#pragma once

#include "base/chores.h"
#include "base/hash.h"
#include "code/runtimes/sampler.h"

/* A process and its forks, which have one entry in the BPF program's map. */
struct shared_image {
	UT_hash_handle hh;
	struct image_key key;
	uint64_t salt;
	unsigned int users;
	pid_t pid; /* of one of them; 0 unless the program is to have the entry */
	struct image_entry entry;
};

/* It starts zeroed, but for the first group. */
struct shared_images {
	struct sampler *sampler;
	struct chores *chores;
	void (*refused)(void *context, uint32_t runtime, pid_t pid, const struct error *err);
	void *context;

	struct shared_image *all;
	bool is_loading;
};

/* NULL without memory. */
struct shared_image *shared_images__get(struct shared_images *images, const struct image_key *key);
void shared_images__put(struct shared_images *images, struct shared_image *image);

/* It takes tens of milliseconds, so it may be begun before there is an entry. */
void shared_images__load(struct shared_images *images);
/* The program is to have this entry, once it is loaded. */
void shared_images__offer(struct shared_images *images, struct shared_image *image, pid_t pid,
			  const struct image_entry *entry);
