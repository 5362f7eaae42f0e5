/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the saved copy of one process's JIT map equal to the map, which grows or is rewritten. */
#pragma once

#include "binaries/entry.h"
#include "binaries/room.h"
#include "host/mapped_file.h"

struct jit_progress {
	struct stat seen;      /* the map at the last update */
	struct digest digest;  /* of the saved copy */
	bool unproven;	       /* it was taken to have only grown, on the evidence of two probes */
	uint64_t proof_due;    /* monotonic: when it may be read whole again */
	bool counted, failing; /* so that status hears of each once */
};

struct jit_copy {
	pid_t pid;
	struct jit_map_place place;
	bool wanted;	 /* a new file has samples in its code */
	bool superseded; /* the process runs another program now, whose map this is */
	struct jit_progress progress;
};

/*
 * Makes up a build-id for the JIT code of the program that a process runs, the same for every
 * session and worker. False, with id untouched, if the process has gone.
 */
bool jit_copy__identify(pid_t pid, struct build_id *id);

/* last says that there will be no later chance. */
bool jit_copy__is_due(const struct jit_copy *copy, const struct binary_key *key, bool last);
/* The caller holds a lease on the id. */
struct save_outcome jit_copy__update(struct jit_copy *copy, const struct binary_key *key,
				     struct room *room, bool last);
