/* SPDX-License-Identifier: GPL-2.0-only */
/* The copying side of a saver. But for copier__save(), one thread at a time may use a copier. */
#pragma once

#include "base/work_queue.h"
#include "code/binaries/file_ids.h"
#include "code/binaries/jit_copy.h"
#include "code/binaries/leases.h"

/* Something to save, with whatever keeps it reachable. */
struct copy_job {
	struct work work; /* its tid is of the thread whose mapping it is */
	struct copy_job *prev, *next;
	void *owner;
	struct binary_key key;
	struct mapping mapping;
	uint64_t file;		   /* the stream's number of the last file that needs it */
	int fd;			   /* of an ELF file; a pidfd for a JIT map; or a negative errno */
	struct jit_copy jit;	   /* of a JIT map */
	uint64_t named_size;	   /* a saved copy that is smaller has been stripped */
	uint64_t symbols_size;	   /* of a debug file */
	unsigned int hold_changes; /* the saver's, when it was made */
	bool grows;		   /* it takes the place of a smaller file with its build-id */
	char path[];
};

struct copier {
	struct file_ids *ids;
	struct leases *leases;
	struct room room;
	bool held;
	/* Held jobs, and the JIT maps of live processes. The oldest is first. */
	struct copy_job *jobs;
	size_t nr_jobs;
	void (*report)(void *context, const char *path, const struct save_outcome *outcome);
	void *context;
};

struct copy_job *copy_job__new(const struct binary_key *key, const char *path, uint64_t file);
void copy_job__free(struct copy_job *job);

bool copy_job__is_jit_list(const struct copy_job *job);

/* Saves what is no JIT list, now. */
void copier__save(struct copier *copier, const struct copy_job *job);
/* Takes over a job, and saves it unless the copier is held. */
void copier__add(struct copier *copier, struct copy_job *job);
/* Gives back a held job that is for copier__save(), or NULL. */
struct copy_job *copier__take(struct copier *copier);
/* Saves the jobs that were held, and how JIT maps have changed; if last, whatever it costs. */
void copier__refresh(struct copier *copier, bool last);
void copier__release(struct copier *copier);

/* A file that holds this process's vDSO, which is that of every process of our ABI. */
int vdso__open(void);
