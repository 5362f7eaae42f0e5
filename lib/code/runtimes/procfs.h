/* SPDX-License-Identifier: GPL-2.0-only */
/* What is asked of /proc about a process that holds a runtime. Only a chore may call these. */
#pragma once

#include "code/runtimes/messages.h"

/* The cgroup that a session records. Both are NULL if its target is another. */
struct target_cgroup {
	char *mount, *directory;
};

void target_cgroup__release(struct target_cgroup *target);

struct opened_process {
	struct image_key key;
	int fds[NR_ATTACH_FDS]; /* -1 unless they were opened */
	bool is_nested;		/* in a pid namespace below ours */
};

/* Whether a thread is in the target, and its address space is the one with this key. */
bool procfs__is_recorded(pid_t tid, const struct image_key *key,
			 const struct target_cgroup *target);
/*
 * Opens nothing if the key is the one that opened has already. -ESRCH if the process has gone or is
 * outside the target, or why it cannot be read.
 */
int procfs__open(pid_t tid, const struct target_cgroup *target, struct opened_process *opened);
