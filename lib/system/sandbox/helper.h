/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A confined child that parses for this process, which holds capabilities. It is our own program
 * run anew under the helper's name. So it has none of our memory, and is always of our version,
 * though an upgrade has replaced the file.
 *
 * One that dies, passes the time limit or answers nonsense is ended. The next request starts
 * another.
 */
#pragma once

#include <pthread.h>

#include "base/buf.h"
#include "system/sandbox/packet.h"

/* It fits a socket's default buffer. */
#define HELPER_MAX_PACKET (128 << 10)

struct helper_process {
	pid_t pid; /* 0 while there is none */
	int channel;
	uint64_t due;	   /* monotonic: when the time for the answer that it owes is up; or 0 */
	pid_t dying;	   /* one that was abandoned, until it is reaped */
	uint64_t nr_ended; /* each took all that it knew with it */
	uint64_t next_start;
};

struct helper {
	const char *name;
	/* Runs in the child. The request is aligned for words. Descriptors that it leaves are
	 * closed. */
	void (*answer)(const void *request, size_t size, int fds[PACKET_FDS], struct buf *answer);
	/* Whether an answer can be used. May be NULL. */
	bool (*is_sound)(const void *answer, size_t size);
	/* It only has no capabilities, and answer() leaves the job to a child in the sandbox. */
	bool forks;
	/* The least time between two restarts. */
	uint64_t restart_interval;
	/* If it is not 0, the most bytes that it may allocate. */
	uint64_t max_memory;

	/* The rest starts zeroed. */
	struct helper_process process;
	pthread_mutex_t lock;
	pthread_cond_t free;
	uint64_t asked_at; /* monotonic; 0 between requests */
	bool skips_exec;
};

/* Has a program that was run under the helper's name serve, in place of its main(). */
#define DEFINE_HELPER(helper)                                        \
	__attribute__((constructor)) static void become_helper(void) \
	{                                                            \
		helper__serve_if_named(&(helper));                   \
	}
void helper__serve_if_named(const struct helper *helper);

/*
 * Spares the first request the wait for a start. If our program cannot be run anew, this one helper
 * is a plain fork, so call it before anything is recorded. Gives 0 or a negative errno.
 */
int helper__start(struct helper *helper);
void helper__stop(struct helper *helper);

/*
 * Gives the size of the answer; -ECHILD if none came within the limit, or why no helper could be
 * started. Any thread may call it.
 */
ssize_t helper__ask(struct helper *helper, const struct packet *request, void *answer, size_t size,
		    uint64_t limit);

/*
 * In place of that, for one thread that must not wait. Sending starts a helper if there is none.
 * Receiving gives -EAGAIN until the answer comes or the limit is up. After any other error, abandon
 * the helper, and call helper__reap() now and then.
 */
int helper__send(struct helper *helper, const struct packet *request, uint64_t limit);
ssize_t helper__receive(struct helper *helper, void *answer, size_t size);
void helper__abandon(struct helper *helper);
void helper__reap(struct helper *helper);
