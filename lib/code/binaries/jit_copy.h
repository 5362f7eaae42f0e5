/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the saved copy of a process's perf map or jitdump equal to it, however that changes. */
#pragma once

#include "code/binaries/entry.h"
#include "code/binaries/jit_times.h"
#include "code/binaries/made_id.h"
#include "code/binaries/room.h"
#include "system/host/mapped_file.h"
#include "system/host/task_stat.h"

struct jit_progress {
	struct stat seen;     /* the map at the last update */
	struct digest digest; /* of the saved copy */
	bool unproven;	      /* it was taken to have only grown, on the evidence of two probes */
	uint64_t proof_due;   /* monotonic: when it may be read whole again */
	struct jit_times times;
	bool counted, failing; /* so that status hears of each once */
};

struct jit_copy {
	pid_t pid;
	struct jit_map_place place;
	int dump;	    /* a jitdump, which is copied in place of the map; or -1 */
	bool guessed;	    /* the process had gone before its place was found */
	struct buf lineage; /* entries for the journal */
	bool wanted;	    /* a new file has samples in its code */
	bool superseded;    /* the process runs another program now, whose map this is */
	struct jit_progress progress;
};

void jit_copy__release(struct jit_copy *copy);

/* A build-id for the code that one run of a program generates, the same for every session. */
struct build_id jit_copy__id(pid_t pid, const struct task_stat *run, enum jit_maker maker);
/* 1 if a process still runs the program that has this id, 0 if another, -1 if it has gone. */
int jit_copy__is_of(pid_t pid, const struct build_id *id);

/* Notes how long the map is by now, and writes nothing. */
void jit_copy__look(struct jit_copy *copy);
/* last says that there will be no later chance. */
bool jit_copy__is_due(struct jit_copy *copy, const struct binary_key *key, bool last);
/* The caller holds a lease on the id. */
struct save_outcome jit_copy__update(struct jit_copy *copy, const struct binary_key *key,
				     struct room *room, bool last);
