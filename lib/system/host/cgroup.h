/* SPDX-License-Identifier: GPL-2.0-only */
/* The cgroup hierarchies. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/error.h"
#include "system/host/proc.h"

/* Where each is mounted, or "". */
struct cgroup_mounts {
	char unified[PATH_MAX];
	char perf_event[PATH_MAX]; /* these two are v1's */
	char systemd[PATH_MAX];
};

int cgroup__mounts(const char *root, struct cgroup_mounts *mounts, struct error *err);
/* The one that perf events use: v1's if one has the controller, else v2's. */
int cgroup__mount(const char *root, char mount[PATH_MAX], struct error *err);

/* A container's own mount shows only its part of a hierarchy. */
bool cgroup__is_whole(const char *mount);

/* path begins with "/". Returns 0 to go on; anything else ends the walk and is returned. */
typedef int cgroup_fn(void *context, uint64_t id, const char *path);
/* Visits every cgroup, shallow ones first. */
int cgroup__walk(const char *mount, cgroup_fn *visit, void *context);

/* The directory of a cgroup, named from the hierarchy's root or by its whole path. */
int cgroup__locate(const char *mount, const char *name, char directory[PATH_MAX],
		   struct error *err);

/* Whether a task is in that cgroup, or below it. */
bool cgroup__has_task(const char *mount, const char *directory, pid_t tid);

/* The rest return 0 or a negative errno. A task's is in the hierarchy that perf events use, and
 * named from where that is mounted, whatever our cgroup namespace. */
int cgroup__of_task(const char *root, pid_t tid, char path[PATH_MAX]);
/* Appends the threads of this one alone. */
int cgroup__own_threads(const char *directory, struct pid_list *list);
/* These append the members of a cgroup and of those below it. */
int cgroup__threads(const char *directory, struct pid_list *list);
int cgroup__processes(const char *directory, struct pid_list *list);
