/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of a capture share. */
#pragma once

#include <limits.h>

#include "record/capture/capture.h"
#include "record/capture/ring.h"
#include "system/host/modules.h"
#include "system/host/unit.h"

struct opened_event {
	int fd;
	int cpu;
	struct stream_event *event; /* NULL for the side band */
	bool samples_switches;
	uint64_t id;		  /* the kernel's, for an event that samples */
	struct pace_reading read; /* the last time */
};

/* The events on one thread, which its descendants inherit; or those of one whole CPU. */
struct attachment {
	struct attachment *prev, *next;
	UT_hash_handle hh;
	pid_t pid;
	pid_t tid; /* -1 for a CPU */
	bool ended;
	bool replaced;	       /* its renewable groups are about to be */
	uint64_t time_enabled; /* of a CPU's side band, at the last check */
	struct opened_event *events;
	size_t nr_events;
};

/* The cgroup that is the target. */
struct cgroup_target {
	char mount[PATH_MAX];
	char directory[PATH_MAX];
	int fd;
	ino_t inode;
	bool has_whole_processes; /* none can have threads both inside and outside */
	int watch;		  /* inotify, on its parent and on those below */
	struct watched_cgroup *watched;
	bool has_news; /* one of them is to be listed */
};

/* What read() tells of an event, summed over its descriptors. The times are a group's first's. */
struct readout {
	uint64_t count;
	uint64_t lost;
	uint64_t enabled;
	uint64_t running;
	uint64_t longest; /* of the enabled times in the attachment that is being read */
	bool evicted;	  /* it is pinned, found no room on the PMU, and has been switched off */
};

/* What shortfall.c last saw of a group. */
struct group_watch {
	uint64_t samples; /* kept or lost */
	uint64_t enabled;
	uint64_t running;
	uint64_t next_read;
	uint64_t read_interval;
	bool reported_kept_off;
	bool reported_throttled;
};

/* The threads that have renewable events, by inheritance or not. */
struct lineage {
	bool followed;	    /* there are such events to inherit */
	const char *broken; /* why their copies can no longer be replaced; or NULL */
	struct holder *holders;
	size_t nr_inherited;
	uint64_t next_renewal;
	uint64_t bare_until; /* a fork up to then has made copies without the BPF program */
	bool has_bare_copies;
};

/* The pass that is under way, or else the last one. */
struct ring_merge {
	struct ring **heap; /* the rings that have a record for it, the earliest first */
	size_t size;
	bool first_taken; /* the earliest record has been given out */
	int error;
	uint64_t began; /* by CLOCK_MONOTONIC */
	uint64_t rest;	/* how long after that the rings which may rest go unpolled; or 0 */
	uint64_t cut;	/* it has the records up to this time */
};

struct capture {
	struct capture_config config;
	struct stream *stream;
	bool sampling;
	bool switch_samples_suspended;
	bool awaiting_exec;
	int program; /* BPF, for the events that are unwound; or -1 */

	struct cpus cpus; /* those that have rings */
	struct ring *rings;
	/* To fit the locked memory: no room just to spare wake-ups, and then so many halvings. */
	bool frugal_rings;
	unsigned int ring_shrink;
	uint64_t pass_interval; /* that the timed rings need; 0 if there are none */
	uint64_t longest_rest;	/* that the rings which may rest can all afford */

	struct attachment *attachments;
	struct attachment *by_tid;
	struct readout *closed_reads;	   /* for each event, of those that are closed */
	struct group_watch *group_watches; /* at the index of each group's first event */
	bool counters_due;		   /* sampling has stopped, so this is the last chance */
	struct cgroup_target cgroup;
	struct unit_place unit;
	struct pid_list unit_processes; /* as listed before the last pass */
	char target_notice[PATH_MAX + 128];
	bool target_notice_given;
	struct modules modules;

	struct lineage lineage;
	uint64_t last_review, review_interval;

	struct ring_merge merge;
	uint64_t next_host_check;
	size_t checked_cpus; /* the attachments that earlier checks have read in this round */
	bool host_check_due;
	uint64_t sideband_lost_seen;
	size_t threads_at_sweep;
	size_t cgroups_at_scan;
	bool has_gone_cgroups;
	uint64_t next_trim;
	uint64_t kernel_loaded_for; /* the number of a file */
	uint64_t kernel_loaded_at;
	uint64_t unattached;
	uint64_t unattached_processes;
	uint64_t privileged_execs;
};

/* event.c */
/* Returns a close-on-exec descriptor, or a negative errno. */
int event__open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		unsigned long flags);
/* Turns the failure of event__open() into a cause and a cure. Returns the negative errno. */
int event__explain(struct error *err, int code, const char *name,
		   const struct perf_event_attr *attr, pid_t pid, int cpu);

/* rings.c */
int rings__open_first(struct capture *capture, const struct cpus *online, struct error *err);
int rings__add_cpu(struct capture *capture, int cpu, struct error *err);
struct ring *rings__find(const struct capture *capture, const struct stream_event *event, int cpu);
void rings__close(struct capture *capture);
bool capture__samples_on(const struct capture *capture, const struct stream_event *event, int cpu);
bool capture__samples_everywhere(const struct capture *capture, const struct stream_event *event);

/* host_pages.c */
int host_pages__open(const struct capture *capture, struct ring *ring, struct error *err);
void host_pages__close(struct ring *ring);
/* Opens them anew on CPUs that have been offline. */
void host_pages__follow(const struct capture *capture, const struct cpus *online);

/* attach.c */
enum attach_scope {
	ATTACH_ALL,
	ATTACH_UNINHERITED,
	ATTACH_RENEWABLE, /* it is left to the caller to start them */
};
/* Its inherited copies may come to need another period, or a BPF program. */
bool group__is_renewable(const struct stream_event *leader);
int attach__open(struct capture *capture, pid_t pid, pid_t tid, const struct cpus *cpus,
		 enum attach_scope scope, struct error *err);
/* The thread's latest attachment that is not a renewal, or NULL. */
struct attachment *attach__find(const struct capture *capture, pid_t tid);
void attachment__set_sampling(const struct capture *capture, const struct attachment *attachment);
void capture__give_program(const struct capture *capture);
/* Reads every descriptor. The sums, one for each event, last until the next call. */
const struct readout *capture__read_events(struct capture *capture);
/* Reads what only its descriptors can tell, and closes it. */
int attachment__retire(struct capture *capture, struct attachment *attachment);
void attachment__close(struct capture *capture, struct attachment *attachment);
/* These two are for its renewable groups alone. It is closed too if it has no others. */
void attachment__stop_renewable(const struct attachment *attachment);
void attachment__retire_renewable(struct capture *capture, struct attachment *attachment);
/* Sets an event's period or frequency on a CPU, or with -1 on all, but not in inherited copies. */
void capture__give_period(const struct capture *capture, const struct stream_event *event, int cpu,
			  uint64_t period);

/* lineage.c; an int is 0 or -ENOMEM. */
int lineage__start(struct capture *capture);
int lineage__follow(struct capture *capture, const struct ring *sideband);
/* A process has been attached anew, after its EXIT. */
int lineage__adopt(struct capture *capture, pid_t pid);
/* Gives threads events of their own, if the copies that they have inherited are out of date. */
int lineage__renew(struct capture *capture);
/* Forgets the threads whose EXIT was lost. */
void lineage__sweep(struct lineage *lineage);
void lineage__release(struct lineage *lineage);

/* pacing.c */
/* Of a paced ring's record: 1 if it is to go on, 0 if not, or -ENOMEM. */
int pacing__take(struct capture *capture, struct ring *ring);
/* Reads the counters if it is time, for their periods and for what is unsampled. */
int pacing__review(struct capture *capture, bool closing);

/* target.c */
/* For whole CPUs, or a cgroup on them. */
int target__attach(struct capture *capture, struct error *err);
int target__attach_task(struct capture *capture, pid_t task, struct error *err);
int target__locate_unit(struct capture *capture, struct error *err);
int target__attach_cpu(struct capture *capture, int cpu, struct error *err);
int target__reopen_cpus(struct capture *capture, struct error *err);
int target__follow_fork(struct capture *capture, pid_t pid, pid_t tid);
int target__note_unattached(struct capture *capture, const struct error *why);
int target__find_missed_forks(struct capture *capture);
int target__follow_cgroup(struct capture *capture, bool due, struct error *err);

/* members.c; an int is 0 or -ENOMEM. */
int members__watch(struct capture *capture);
void members__release(struct cgroup_target *target);
/* *due says that a second has passed, and is set too if there were any. */
int members__take_events(struct capture *capture, bool *due);
/* Adds those that have joined to the task table, which must have had all records so far. */
int members__list(struct capture *capture);

/* family.c */
int family__attach(struct capture *capture, struct error *err);
int family__attach_unit(struct capture *capture, struct error *err);
/* A pass comes between these, so that those who inherited our events are known by their FORK. */
int family__list_unit(struct capture *capture, bool due, struct error *err);
int family__attach_listed(struct capture *capture, struct error *err);

/* shortfall.c; an int is 0 or -ENOMEM. */
int shortfall__check_counters(struct capture *capture, bool last);
int shortfall__check_throttles(struct capture *capture);

/* scan.c */
int scan__thread(struct capture *capture, pid_t pid, pid_t tid);
int scan__process(struct capture *capture, pid_t pid);
int scan__refresh(struct capture *capture, bool records_lost);

/* watch.c */
int watch__host(struct capture *capture, struct error *err);
