/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes that hold a runtime: attaching the inspector to them, and noticing their end. */
#pragma once

#include "base/hash.h"
#include "base/intern.h"
#include "code/runtimes/inspector.h"
#include "code/runtimes/sampler.h"

/* One runtime in one process. */
struct attached_runtime {
	bool attached;
	uint32_t slot;
	uint64_t next_try, delay;
	struct code_range generated;
};

struct runtime_process {
	UT_hash_handle hh;
	pid_t pid;
	pid_t tid; /* through which it was opened, as its first thread may have ended */
	uint64_t program;
	struct image_key key;
	struct shared_image *image;
	bool shares_our_tids; /* it has been seen to be in our pid namespace */
	struct attached_runtime runtimes[NR_RUNTIMES];
};

/* It starts zeroed, but for the first group. */
struct runtime_processes {
	struct runtimes_config config;
	struct sampler sampler;
	uint64_t now; /* when the pass began */

	struct interner causes; /* of the fallbacks that have been told */
	uint64_t inspectors_ended;
	struct runtime_process *all;
	struct shared_image *images;
	bool slots[MAX_ATTACHED];
	size_t nr_attached;
	uint64_t last_sweep;
};

/* For a process that has no sample yet. It may still be loading, so no failure is told or final. */
#define ANY_PROGRAM 0

/*
 * Finds or adds a process, and tries to attach each runtime that claims it, if that is due. program
 * tells it from what had its pid before an exec or an exit. NULL if there is no room.
 */
struct runtime_process *runtime_processes__get(struct runtime_processes *processes, pid_t pid,
					       pid_t tid, uint64_t program, unsigned int claims);
/* Now and then, lets go of those that have ended or exec'd. */
void runtime_processes__sweep(struct runtime_processes *processes);
/* A runtime's functions will be missing from a process, for this reason. */
void runtime_processes__fall_back(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
				  const struct error *err);
void runtime_processes__release(struct runtime_processes *processes);

/* The id by which a thread knows itself, or a negative errno. */
pid_t runtime_process__inner_tid(struct runtime_process *process, pid_t tid);
