/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a process's maps from /proc by an errand, since that waits for the process's mmap lock. */
#pragma once

#include "record/capture/capture.h"
#include "record/recorder/errand.h"
#include "record/recorder/held_records.h"

struct loader {
	struct errands *errands;
	struct capture *capture;
	struct stream *stream;
	const struct held_records *held;
	uint64_t nr_late; /* processes whose maps did not come in time */
};

/* Each gives 0, -ENOMEM, or -EAGAIN if it has opened an errand. */

/* For a sample's thread that has no name, or whose process is stale. */
int loader__load(struct loader *loader, struct thread *thread);
/* Goes on to the next outdated process, if any. The stream must have taken all records so far. */
int loader__update_next(struct loader *loader);
