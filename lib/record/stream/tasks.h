/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes, threads and cgroups that samples can refer to. The dead are soon forgotten. */
#pragma once

#include "record/stream/maps.h"
#include "system/host/proc.h"

struct lane;

/* Where one kernel counter group stood at its last sample. */
struct baseline {
	struct baseline *next;
	const struct lane *lane;
	uint64_t id;	   /* of the event that we opened; 0 if any will do */
	uint64_t instance; /* of the copy that this thread inherited */
	uint64_t time;
	uint64_t enabled;
	uint64_t running;
	uint64_t values[];
};

/* What the runtimes' stage has found in a process's maps. It is all 0 after a fork or an exec. */
struct process_runtimes {
	uint64_t program;
	unsigned int claims;
	size_t nr_maps;
	uint64_t next_search;
};

#define MAX_ANCESTORS 3

/* A process that this one is a copy of, by one fork or more and no exec. */
struct ancestor {
	uint64_t forked_at; /* when the next in line was, even if there is no pid */
	pid_t pid;	    /* 0 for none */
	struct build_id jit_id;
};

/* Whose lists name a process's generated code. An id has no size until it is needed. */
struct process_jit {
	struct build_id id;
	uint64_t saved_for;			  /* the last file */
	uint64_t exec_time;			  /* 0 if it was not seen */
	struct ancestor ancestors[MAX_ANCESTORS]; /* the parent first */
};

struct process {
	UT_hash_handle hh;
	pid_t pid;
	pid_t parent;
	struct parents parents; /* if its fork was seen */
	char comm[COMM_SIZE];
	bool stale;		/* records about it may have been missed, so /proc knows better */
	bool outdated;		/* it is in the list of those */
	bool was_killed;	/* for want of memory */
	uint32_t unanswered_in; /* the last round in which /proc did not show its maps */
	size_t nr_loaded_maps;	/* when /proc was last asked */
	uint64_t announced;	/* rises with each announcement; 0 when it needs a new one */
	struct process_jit jit;
	struct process_runtimes runtimes;
	uint64_t program_announced; /* the announcement that had the map of its program */
	struct maps maps;
	struct thread *threads;
};

struct thread {
	UT_hash_handle hh;
	pid_t tid;
	char comm[COMM_SIZE]; /* empty if unknown */
	uint64_t announced;   /* its process's, if it has been written since */
	uint64_t exit_time;   /* 0 while it lives */
	uint64_t stack_end;   /* no frame of it lies above this; 0 if unknown */
	struct process *process;
	struct baseline *baselines; /* the latest first */
	struct thread *prev, *next;
	struct thread *prev_dead, *next_dead;
};

struct cgroup {
	UT_hash_handle hh;
	uint64_t id;
	uint64_t listed_in; /* the last file that named it */
	uint64_t gone_at;   /* when a scan first missed it; or 0 */
	struct buf labels;  /* of its container, as a set */
	uint64_t ask_at;    /* from this time on, a sample has those looked for */
	uint64_t first_asked;
	char path[];
};

struct tasks {
	struct process *processes;
	struct thread *threads;
	uint64_t nr_ever;      /* threads */
	struct thread *recent; /* the last one looked up */
	struct thread *dead;   /* oldest first */
	struct pid_list outdated;
	struct dso *dsos;
	struct cgroup *cgroups;
	struct cgroup *recent_cgroup;
	struct buf new_cgroups; /* their ids */
	struct process kernel;
	uint64_t runtime_epoch; /* rises when the runtimes' made-up addresses take new meanings */
};

void tasks__release(struct tasks *tasks);

struct thread *tasks__find(struct tasks *tasks, pid_t tid);
/* Adds the thread if it is unknown; a process that is added for it is stale. NULL if no memory. */
struct thread *tasks__get(struct tasks *tasks, pid_t pid, pid_t tid);

int tasks__fork(struct tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid, pid_t parent_tid,
		uint64_t time);
void tasks__exec(struct tasks *tasks, struct thread *thread);
/* It stays for a moment, as the kernel can sample a thread after reporting its exit. */
void tasks__exit(struct tasks *tasks, struct thread *thread, uint64_t time);
/* Forgets the threads whose moment has passed. */
void tasks__reap(struct tasks *tasks, uint64_t time);
/* After lost records: anything may have changed, and any tid may have been reused. */
void tasks__mark_stale(struct tasks *tasks);

/* Its maps are to be read from /proc soon, whether it is sampled or not. Returns 0 or -ENOMEM. */
int tasks__outdate(struct tasks *tasks, struct process *process);
/* The next such process, or NULL. */
struct process *tasks__take_outdated(struct tasks *tasks);
/* Gives a process the maps that /proc has shown. Returns 0 or -ENOMEM. */
int tasks__take_maps(struct tasks *tasks, struct process *process, const struct maps *shown);

void thread__rename(struct thread *thread, const char comm[COMM_SIZE]);

static inline struct cgroup *tasks__find_cgroup(struct tasks *tasks, uint64_t id)
{
	if (!tasks->recent_cgroup || tasks->recent_cgroup->id != id)
		HASH_FIND(hh, tasks->cgroups, &id, sizeof(id), tasks->recent_cgroup);
	return tasks->recent_cgroup;
}

int tasks__add_cgroup(struct tasks *tasks, uint64_t id, const char *path);
/* The latest that was added and has not been taken yet, or NULL. */
struct cgroup *tasks__take_new_cgroup(struct tasks *tasks);
/* Before a scan adds those that exist: the rest are gone from this time on. */
void tasks__doubt_cgroups(struct tasks *tasks, uint64_t time);
/* Forgets those whose last samples are past by this time. Gives how many gone ones are left. */
size_t tasks__reap_cgroups(struct tasks *tasks, uint64_t time);
