/* SPDX-License-Identifier: GPL-2.0-only */
/* What the task table and /proc tell of a process's generated code. */
#pragma once

#include "code/binaries/copier.h"
#include "code/binaries/made_id.h"
#include "record/stream/stream.h"

/* What /proc is asked about a process, which may keep it waiting. Any thread may run it. */
struct jit_survey {
	pid_t pid;
	enum jit_maker maker;
	uint64_t clock_offset;
	struct process_jit jit; /* gains the ancestors, and the ids of those that live */
};

/* Asks /proc about the forks that no record has told of, which works while the process lives. */
void jit_process__find_ancestors(struct process_jit *jit, pid_t pid, uint64_t clock_offset);
struct jit_survey jit_process__survey(const struct process *process, const struct stream *stream);
void jit_survey__run(struct jit_survey *survey);
/* Fills in process->jit, with an id for each ancestor. The salt serves where survey, which may be
 * NULL, has none. */
void jit_process__identify(struct process *process, const struct jit_survey *survey, uint64_t salt);
/* The next map from this address on by which a process shows where a jitdump is, or NULL. */
const struct map *jit_process__next_dump(const struct process *process, uint64_t address);

/* Its code has owners: the process itself, and then its ancestors. */
size_t jit_process__nr_owners(const struct process *process);
/* A job to save an owner's perf map, for a sample in this map; or the jitdump that is this map. */
struct copy_job *jit_process__job(const struct process *process, size_t owner,
				  const struct stream *stream, const char *debug_dir,
				  enum binary_kind kind, const struct map *map);
/* Gets hold of that list by way of the sampled thread, which may block. False if there is none. */
bool jit_process__find_list(struct copy_job *job);
