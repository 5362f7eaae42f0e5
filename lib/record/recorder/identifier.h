/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each map the identity under which its names can be found and trusted, just before a file
 * first has it. What takes a look at a file or a process is found out by an errand.
 */
#pragma once

#include "code/binaries/file_ids.h"
#include "record/recorder/errand.h"
#include "record/stream/stream.h"

/* It starts zeroed but for the first two. */
struct identifier {
	struct file_ids *ids;
	bool saves_jit_lists;
	struct errands errands;
	uint64_t jit_salt, nr_salted;
	struct build_id vdso_id;
};

/* Returns 0 or a negative errno. */
int identifier__start(struct identifier *identifier);

/*
 * Reads the build-ids that the maps from /proc lack, and each process's age, while it lives. It
 * waits for each answer, so it is for the time before sampling begins.
 */
void identifier__read_all(struct identifier *identifier, struct stream *stream);
/*
 * May give the map another dso, here and in the task table. Returns 0 or -ENOMEM; or -EAGAIN if it
 * is to be called again once the errand that it has opened is over.
 */
int identifier__identify(struct identifier *identifier, struct stream *stream,
			 struct needed_map *needed);
