/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks as /proc shows them, under a root ("" for this host). Failures are negative errnos. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "system/host/mapping.h"

#define COMM_SIZE 16

struct pid_list {
	pid_t *pids;
	size_t nr;
};

#define autopids __attribute__((cleanup(pid_list__release)))
void pid_list__release(struct pid_list *list);
int pid_list__add(struct pid_list *list, pid_t pid);
/* Appends those that a file of the kernel's lists. */
int pid_list__read(struct pid_list *list, FILE *file);
/* For qsort() and bsearch(), on pids that are not negative. */
int pids__compare(const void *a, const void *b);

/* These append to the list. */
int proc__processes(const char *root, struct pid_list *list);
int proc__threads(const char *root, pid_t pid, struct pid_list *list);
int proc__children(const char *root, pid_t tid, struct pid_list *list);
/* The living descendants of the tasks' processes, parents first; not the caller or its own. */
int proc__descendants(const char *root, const pid_t *tasks, size_t nr_tasks, struct pid_list *list);

struct task_status {
	pid_t pid; /* of its thread group */
	pid_t parent;
	uid_t user;	 /* the effective one */
	pid_t inner_tid; /* in its own pid namespace */
	bool nested;	 /* that namespace is not ours */
	bool zombie;
	bool asleep; /* and a signal would wake it */
};

int proc__status(const char *root, pid_t tid, struct task_status *status);
int proc__comm(const char *root, pid_t tid, char comm[COMM_SIZE]);
bool proc__exists(const char *root, pid_t tid);

/* Visits a task's executable mappings, or with data all of them. */
int proc__mappings(const char *root, pid_t tid, bool data, mapping_fn *visit, void *context);
/* Reads one line of a maps file. The mapping's path points into the line. */
bool proc__parse_mapping(char *line, struct mapping *mapping);

/* Whether we are in the kernel's first namespace of a kind, which is "pid" or "cgroup". */
bool proc__is_in_host_namespace(const char *kind);
