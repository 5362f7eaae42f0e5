/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens a process's files as that process sees them, following no link on the way. */
#pragma once

#include <sys/types.h>

#include "system/host/mapping.h"

/* Returns 0 if this is the file that was mapped. */
typedef int mapped_file_check(void *context, int fd);

/*
 * Tries each way to the file behind a mapping until one passes the check, and returns its
 * descriptor or a negative errno. A mapping with no build-id must also match by inode.
 * If its process has gone, that must not have changed since the mapping's time, by the wall clock.
 * check may be NULL.
 */
int mapped_file__open(pid_t tid, const struct mapping *mapping, mapped_file_check *check,
		      void *context);

/* A regular file under a thread's root, or the host's for 0. It follows links within that root. */
int mapped_file__open_other(pid_t tid, const char *path);
/* Tells the mounts that paths lie on apart, and touches none of them. */
uint64_t mapped_file__mount(pid_t tid, const char *path);

/* Where a process writes the names of its JIT code. It stays reachable after the exit. */
struct jit_map_place {
	int directory;
	pid_t inner_pid; /* in its own pid namespace */
	uid_t owner;	 /* -1 if it is unknown */
	uint64_t since;	 /* by the wall clock: an older file was left by another program */
};

int jit_map_place__find(pid_t pid, struct jit_map_place *place);
/* For a process that has gone: where it would have written beside this relative, or on the host. */
int jit_map_place__guess(pid_t pid, pid_t relative, struct jit_map_place *place);
/* Opens /tmp/perf-PID.map, if it is a plain file that belongs to the process. */
int jit_map_place__open(const struct jit_map_place *place);
