/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recorder's side of the runtimes. For each sample: runtimes__begin(), then unwind() with
 * runtimes__step(), then runtimes__finish(). Nothing that goes wrong here is an error of the
 * session's: the sample keeps its native frames. For one thread, which no call makes wait but
 * runtimes__settle() and runtimes__free().
 */
#pragma once

#include "base/json.h"
#include "code/runtimes/functions.h"

struct runtimes;

struct runtimes_config {
	/* A runtime's functions will be missing. Each cause is told once. */
	void (*fall_back)(void *context, const char *runtime, pid_t pid, const char *effect,
			  const struct error *err);
	/* The chunks are full, and are about to be forgotten. */
	void (*forget)(void *context);
	/* Books samples that the BPF program has cost the event with this id of the kernel's. */
	void (*missed)(void *context, uint64_t id, uint64_t count);
	/* The directory of the cgroup that is recorded, and its mount; NULL for another target. */
	const char *(*cgroup)(void *context, const char **mount);
	bool samples;		 /* and not only blocked threads have their frames read */
	unsigned int page_shift; /* with --memory, one page in 2^page_shift is sampled; else 0 */
	struct error refusal;	 /* if it is set, no process is read, for this reason */
	void *context;
};

/* NULL without memory. */
struct runtimes *runtimes__new(const struct runtimes_config *config);
void runtimes__free(struct runtimes *runtimes);

/* For PERF_EVENT_IOC_SET_BPF on each event whose samples are unwound; -1 until needed. */
int runtimes__program(const struct runtimes *runtimes);
/* A bit for each runtime that has an interest in a process with this executable map. */
unsigned int runtimes__claims(const char *path);

struct runtime_sample {
	pid_t pid, tid;
	uint64_t program;    /* not 0, and changes when the pid execs or is reused */
	unsigned int claims; /* of all the process's maps; not 0 */
	uint64_t time;
	const struct unwind_sample *saved;
	uint64_t ip; /* the sample's own, which may be in the kernel */
	enum {
		SAMPLE_WITH_PROGRAM,
		SAMPLE_WITHOUT_PROGRAM, /* its event has refused one, as a tracepoint does */
		SAMPLE_WOKEN,	/* its wait is over, so only the copy of its stack tells of it */
		SAMPLE_BLOCKED, /* the thread is blocked now, and is read now */
	} kind;
	bool may_wait;
	bool is_preview; /* it is held, and comes only to ask for what it will need */
};

/* Once in each pass over the rings. */
void runtimes__begin_pass(struct runtimes *runtimes, uint64_t now);
/* Attaches to a process that is yet to be sampled, as the BPF program knows only those. */
void runtimes__expect(struct runtimes *runtimes, pid_t pid, unsigned int claims);
/* Loads the BPF program if this command is likely to need it, as that outlasts a short run. */
void runtimes__expect_command(struct runtimes *runtimes, const char *command);
/* Before sampling begins: waits for those, for as long as they make headway. */
void runtimes__settle(struct runtimes *runtimes);

/* Returns false if the sample's native frames are of no use this time. */
bool runtimes__begin(struct runtimes *runtimes, const struct runtime_sample *sample);
/* What the unwinder's step() calls for. */
enum unwind_step runtimes__step(struct runtimes *runtimes, const struct stack_copy *stack,
				const struct unwind_frame *frames, size_t depth, uint64_t link,
				struct unwind_frame *caller);
/* And what its goroutine() does. */
bool runtimes__goroutine(struct runtimes *runtimes, uint64_t sp, struct stack_copy *copy);

enum runtime_frames {
	FRAMES_NONE,
	FRAMES_ADDED,
	FRAMES_AWAITED, /* hold the sample, and then begin it again */
};

/* Puts the runtimes' frames in the stack, as made-up addresses. A preview adds none. */
enum runtime_frames runtimes__finish(struct runtimes *runtimes, struct unwound_stack *stack);

/*
 * These two end each pass. oldest is the time of the first record that is held. Between them, the
 * held samples are previewed in their order for as long as the batch has room.
 */
void runtimes__begin_batch(struct runtimes *runtimes, uint64_t oldest);
void runtimes__send_batch(struct runtimes *runtimes);
bool runtimes__batch_has_room(const struct runtimes *runtimes);
/* A preview that awaited nothing holds good for as long as this, which is not 0, stays the same. */
uint32_t runtimes__epoch(const struct runtimes *runtimes);
/* Readable when another pass would get further; or -1. */
int runtimes__fd(const struct runtimes *runtimes);
/* While there is none of that: readable when functions should be read before they go; or -1. */
int runtimes__wakeup_fd(const struct runtimes *runtimes);
/* When the next pass should come at the latest; or 0. */
uint64_t runtimes__next_pass(const struct runtimes *runtimes);

/* NULL past the last. */
const struct function_chunk *runtimes__chunk(const struct runtimes *runtimes, size_t index);

/* The counts that the status has under "runtimes"; NULL while nothing has been read. */
json_t *runtimes__status(const struct runtimes *runtimes);
