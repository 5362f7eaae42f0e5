/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens a plan's events on a target, and gives their rings' records in time order. */
#pragma once

#include <poll.h>

#include "record/stream/stream.h"

struct capture_config {
	const struct options *options;
	struct plan *plan; /* gains the fallbacks that only opening shows */
	struct stream *stream;
	pid_t command;
	bool eager_sideband; /* wake for each of its records */
	/* Tells of a change in the host that the capture has followed. */
	void (*notice)(void *context, const char *text);
	void *context;
};

struct capture;

/* Opens everything and learns of the tasks that exist. Nothing is sampled yet. */
int capture__open(struct capture **capture, const struct capture_config *config, struct error *err);
void capture__close(struct capture *capture);
DEFINE_CLEANUP(struct capture *, capture__close)

void capture__set_sampling(struct capture *capture, bool on);
bool capture__is_sampling(const struct capture *capture);
/* For --off-cpu: turns the samples of context switches off or on, but not their records. */
void capture__suspend_switch_samples(struct capture *capture, bool suspend);
/* The directory of the cgroup that is recorded, or NULL. The side band has other processes too. */
const char *capture__cgroup(const struct capture *capture, const char **mount);
/* The side band has tasks that are not the target's. */
bool capture__follows_outsiders(const struct capture *capture);
/* Gives a BPF program to the events that are unwound, unless it is -1. 0 or -ENOMEM. */
int capture__set_program(struct capture *capture, int program);
/* Appends the threads that the events are on, but for those that only inherited them. */
int capture__list_threads(const struct capture *capture, struct pid_list *threads);

/* Appends a struct pollfd for rings; any of them that is ready calls for a drain. */
void capture__add_pollfds(const struct capture *capture, bool sideband, struct buf *pollfds);
/* By CLOCK_MONOTONIC, when the other rings need one; or UINT64_MAX. */
uint64_t capture__next_pass(const struct capture *capture);
/* A descriptor that is readable when it is time to refresh at once, or -1. */
int capture__wakeup_fd(const struct capture *capture);

/*
 * A pass is begin, any number of nexts, end. It has the records from before it began, each of
 * which lasts until the next call. One that is resumed has what the last one left, and no more.
 * Beginning gives the time up to which it will go, or 0 if the records' clock is not ours.
 */
uint64_t capture__begin_pass(struct capture *capture, bool resumed);
bool capture__next(struct capture *capture, struct ring_record *record);
int capture__end_pass(struct capture *capture);
/* The ring of the last record is on its way to overflowing. */
bool capture__is_behind(const struct capture *capture);

/* Asks /proc for a thread's name, and for its process's if that is stale. This never waits. */
void capture__name_thread(struct capture *capture, struct thread *thread);
/*
 * For a side-band record, once the stream has taken all before it: 1 if it is to go on, 0 if it is
 * the EXIT of a process that lives, or -ENOMEM.
 */
int capture__follow_exit(struct capture *capture, const struct perf_event_header *record);

/*
 * These go around a pass, and follow the host: tasks that ended or joined, CPUs and cgroups that
 * came back. caught_up says that the stream has taken all records of the pass.
 */
int capture__begin_refresh(struct capture *capture, struct error *err);
int capture__end_refresh(struct capture *capture, bool caught_up, struct error *err);

/* By CLOCK_MONOTONIC, when a refresh is due sooner than usual, for the first periods' sake. */
uint64_t capture__next_review(const struct capture *capture);

/* A ring has been so full that the kernel may hold a count of drops that it has not written. */
bool capture__may_hide_loss(const struct capture *capture);
/* Makes the kernel write that count to such rings that the last pass found empty. */
void capture__reveal_losses(struct capture *capture);
/* Puts in the stats the losses that read() shows. */
void capture__read_losses(struct capture *capture);

/* Puts in the stats how long each group that takes turns on a PMU was enabled and counting. */
void capture__read_times(struct capture *capture);

void capture__notice(const struct capture *capture, const char *fmt, ...) printf_like(2, 3);
/*
 * Notes a fallback, and tells of it if it is new. While the capture opens, --strict refuses it
 * instead. After that it fails only for want of memory, and err may be NULL.
 */
int capture__fall_back(struct capture *capture, struct error *err, const char *feature,
		       const char *fmt, ...) printf_like(4, 5);
/* Adds a clause to a fallback, and tells of it. Returns 0 or -ENOMEM. */
int capture__extend_fallback(struct capture *capture, const char *feature, const char *fmt, ...)
	printf_like(3, 4);

/* What the user should know about the target, such as children that are left out; or "". */
const char *capture__target_notice(const struct capture *capture);

/* Every task of the target has ended. */
bool capture__target_gone(const struct capture *capture);
