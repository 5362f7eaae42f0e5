/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The processes that hold a runtime: attaching the inspector to them, and noticing their end. An
 * attempt to attach waits its turn, has a chore open the process, and then goes with a batch.
 */
#pragma once

#include "base/chores.h"
#include "base/hash.h"
#include "base/intern.h"
#include "code/runtimes/images.h"
#include "code/runtimes/inspector.h"

/* One runtime in one process. */
struct attached_runtime {
	bool attached;
	bool is_sure;	    /* that it is attached to the program which the samples are of */
	uint64_t trying_at; /* when an attempt for a sample began; 0 once that is over */
	uint32_t slot;
	uint64_t next_try, delay;
	uint64_t regions; /* a bit for each in which generated code has hurried a try */
	struct code_range generated;
	struct interpreter_code code;
};

struct runtime_process {
	UT_hash_handle hh;
	pid_t pid;
	pid_t tid; /* of a sample, as its first thread may have ended */
	uint64_t program;
	struct image_key key;
	struct shared_image *image;
	bool is_nested; /* in a pid namespace below ours */
	bool was_seen;	/* in a sample, since the last sweep began */
	struct attached_runtime runtimes[NR_RUNTIMES];
};

struct runtime_processes {
	struct runtimes_config config;
	struct sampler sampler;
	uint64_t now; /* when the pass began */

	struct inspector inspector;
	struct chores chores;
	struct interner causes; /* of the fallbacks that have been told */
	uint64_t inspectors_lost;
	struct runtime_process *all;
	struct shared_images images;
	uint8_t slots[MAX_ATTACHED];
	size_t nr_attached, nr_to_detach;

	struct attempt *waiting, *opened, *asked;
	size_t nr_waiting, nr_begun;
	bool is_sweeping, is_ending;
	uint64_t last_sweep;
};

/* For one that is zeroed. */
void runtime_processes__init(struct runtime_processes *processes,
			     const struct runtimes_config *config);

/*
 * Finds or adds a sampled process, and begins to attach each runtime that claims it, if that is
 * due. program tells it from what had its pid before an exec or an exit. NULL if there is no room.
 */
struct runtime_process *runtime_processes__get(struct runtime_processes *processes, pid_t pid,
					       pid_t tid, uint64_t program, unsigned int claims);
/*
 * Tries that fail come ever more rarely. But generated code in a new region is a sign that the
 * runtime has started since the last. True if another try has begun for that.
 */
bool runtime_processes__hurry(struct runtime_processes *processes, struct runtime_process *process,
			      uint32_t runtime, pid_t tid, uint64_t generated);
/* For a process that has no sample yet. It may still be loading, so no failure is told or final. */
void runtime_processes__expect(struct runtime_processes *processes, pid_t pid, unsigned int claims);

/* Sends the chores that are due. Now and then, one finds the processes to let go of. */
void runtime_processes__send_chores(struct runtime_processes *processes);

/* Whether it has anything for a batch. */
bool runtime_processes__has_inquiries(const struct runtime_processes *processes);
/* Adds them to a batch that is empty. Gives the descriptors, if the last is an attach. */
const int *runtime_processes__add_inquiries(struct runtime_processes *processes);
void runtime_processes__take_attach(struct runtime_processes *processes, struct answer *answer);
/* Follows the loss of an inspector, if there was one. With an error, the attempts have failed. */
void runtime_processes__follow_inspector(struct runtime_processes *processes, int error);

/* A runtime's functions will be missing from a process, for this reason. */
void runtime_processes__fall_back(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
				  const struct error *err);
/* The same for a loss that is less than all of a runtime's frames. */
void runtime_processes__tell(struct runtime_processes *processes, uint32_t runtime, pid_t pid,
			     const char *effect, const struct error *err);
/* False if a chore is stuck, for which the struct must stay. */
bool runtime_processes__release(struct runtime_processes *processes);
