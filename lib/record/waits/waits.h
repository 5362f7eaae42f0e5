/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Accounts for time off the CPU. Switch records give each wait's length exactly, and so each
 * thread's total. Only stacks are sampled, as reading one for each switch would cost too much:
 *
 * - A long wait is read once, and written in slices while it lasts.
 * - Short waits add up for each site, which is the kernel's frames with the user's pc and sp.
 *   The short wait that happens to be read stands for the others of its site.
 *
 * It does no I/O. Times are the records'. A failed allocation sets out.failed.
 */
#pragma once

#include "record/waits/wait_stack.h"

/* Stacks are read about this often, so a wait this long hardly escapes. */
#define LONG_WAIT (10 * MSEC)

enum switch_state {
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_RUNNABLE,
	THREAD_NEW,	/* it has not run yet */
	THREAD_UNKNOWN, /* we saw no switch, so only /proc can tell */
	THREAD_EXITED,	/* its last switch may be yet to come */
};

struct wait_site;

/* A thread whose switches are recorded. */
struct timed_thread {
	UT_hash_handle hh;
	pid_t pid, tid;
	enum switch_state state;
	uint64_t since;	  /* when that began */
	uint64_t counted; /* the wait has been written up to here */

	struct kept_place at;	  /* of the latest switch that was sampled */
	uint64_t sampled_at;	  /* the time of that */
	bool placed;		  /* and it began this wait */
	bool seemed_gone;	  /* when its stack was to be read */
	struct wait_stack *stack; /* of this wait, once it has been read */
	struct wait_site *sites;  /* the latest first */
	size_t nr_sites;

	struct timed_thread *prev_unread, *next_unread; /* NULL unless it is in that list */
	bool listed;					/* for the caller's use */
};

/* It starts zeroed, but for the attr. */
struct waits {
	const struct perf_event_attr *attr; /* of offcpu-time */
	struct timed_thread *threads;
	/* Those whose stack is yet to be read, the longest waiting first. */
	struct timed_thread *unread;
	struct buf out; /* the samples that have been made; the caller empties it */
};

void waits__release(struct waits *waits);

struct timed_thread *waits__find(const struct waits *waits, pid_t tid);
/* Adds it as running if it is unknown. NULL without memory. */
struct timed_thread *waits__get(struct waits *waits, pid_t pid, pid_t tid);
/* Writes what it has added up, and forgets it. */
void waits__remove(struct waits *waits, struct timed_thread *timed, uint64_t time);

/* The kernel's sample comes just before the switch record. */
void waits__place(struct waits *waits, struct timed_thread *timed, const struct wait_place *place,
		  uint64_t time);
/* A wait that seemed to be under way has an end that we missed, so its rest is not counted. */
void waits__set_state(struct waits *waits, struct timed_thread *timed, enum switch_state state,
		      uint64_t time);
void waits__switch_in(struct waits *waits, struct timed_thread *timed, uint64_t time);
/* Writes what its sites have added up and forgets them, as their addresses are about to go. */
void waits__clear_sites(struct waits *waits, struct timed_thread *timed, uint64_t time);

/* Whether a stack is worth reading now, for one in the unread list. */
bool timed_thread__wants_reading(const struct timed_thread *timed, uint64_t time);
/* The frame pointer that it had when it was last sampled with this pc and sp, or 0. */
uint64_t timed_thread__frame_pointer_at(const struct timed_thread *timed, uint64_t pc, uint64_t sp);
/* Takes over the stack of its wait, which shows that an unknown one is blocked. */
void waits__set_stack(struct waits *waits, struct timed_thread *timed, struct wait_stack *stack);

/* The addresses in unwound stacks have lost their meaning, so those are to be read again. */
void waits__forget_chains(struct waits *waits);

/* Writes the long waits so far, and the sums of short ones. With all, nothing is kept back. */
void waits__write(struct waits *waits, uint64_t time, bool all);
