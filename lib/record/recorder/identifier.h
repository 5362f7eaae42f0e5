/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each map the identity under which its names can be found and trusted, just before a file
 * first has it. Files are opened on a thread of its own, for which the drain thread waits a moment.
 */
#pragma once

#include "base/work_queue.h"
#include "code/binaries/file_ids.h"
#include "record/stream/stream.h"

/* It starts zeroed but for the first two. */
struct identifier {
	struct file_ids *ids;
	bool saves_jit_lists;
	struct work_queue queue;
	uint64_t hung_since; /* monotonic: when an answer last failed to come in time */
	uint64_t jit_salt, nr_salted;
	struct build_id vdso_id;
};

/* Returns 0 or a negative errno. */
int identifier__start(struct identifier *identifier);
/* False if a file system hangs, so that its thread cannot be ended. */
bool identifier__stop(struct identifier *identifier);

/* Reads the build-ids that the maps from /proc lack, and each process's age, while it lives. */
void identifier__read_all(struct identifier *identifier, struct stream *stream);
/* May give the map another dso, here and in the task table. Returns 0 or -ENOMEM. */
int identifier__identify(struct identifier *identifier, struct stream *stream,
			 struct needed_map *needed);
