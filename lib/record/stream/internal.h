/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of the stream share. */
#pragma once

#include "record/stream/stream.h"

/* A record that is being written: begin, add its fields to stream->out, end. */
size_t record__begin(struct stream *stream, uint32_t type, uint16_t misc);
void record__add_text(struct stream *stream, const char *text, size_t length);
void record__end(struct stream *stream, size_t start, const struct stream_event *event, pid_t pid,
		 pid_t tid);

int announce__kernel(struct stream *stream);
void announce__thread(struct stream *stream, struct thread *thread);
void announce__comm(struct stream *stream, const struct thread *thread);
void announce__exit(struct stream *stream, struct thread *thread);
/* These three only add to needed_maps. thread is NULL for the kernel's addresses. */
int announce__address(struct stream *stream, const struct thread *thread, uint64_t address);
int announce__program(struct stream *stream, const struct thread *thread);
int announce__all_maps(struct stream *stream, const struct thread *thread);
void announce__cgroup(struct stream *stream, struct cgroup *cgroup);

int sample__take(struct stream *stream, const struct ring_record *record,
		 struct stream_sample *sample);
int sideband__feed(struct stream *stream, const struct perf_event_header *record);
int totals__feed(struct stream *stream, struct lane *lane, const struct perf_event_header *record);
void totals__release(struct stream *stream);
