/* SPDX-License-Identifier: GPL-2.0-only */
/* The tasks, maps, cgroups and counters that one file's records have told of so far. */
#pragma once

#include "base/extents.h"
#include "base/hash.h"
#include "base/intern.h"
#include "code/symbols/symbols.h"
#include "perfdata/sample.h"

/* Something that is mapped. */
struct image {
	const char *path;
	const char *function; /* for the kernel's generated code, which a record names; or NULL */
	enum binary_kind kind;
	struct build_id build_id;
	int32_t pid;	    /* for BINARY_JIT */
	uint64_t reference; /* for BINARY_KERNEL */
	uint64_t inode;	    /* where there is no build-id */
	UT_hash_handle hh;  /* by all of the above */

	/* For whoever looks up symbols to fill in. */
	struct binary *binary;
	const char *shown; /* the name of its binary in a profile */
	const struct unwind_table *table;
	int unwind_code; /* counted from 1 */
};

/* An extent. */
struct region {
	uint64_t start, end, offset;
	struct image *image;
};

/* A child shares its parent's until one of them changes. */
struct regions {
	uint64_t version; /* no other set of regions in the replay has had it; 0 if it is empty */
	struct extents set;
};

/* The last read values of one counter. */
struct counter {
	uint64_t id;
	uint64_t value, enabled, running;
};

struct task {
	UT_hash_handle hh;
	int32_t pid, tid;
	const char *id;	  /* its tid as text */
	const char *comm; /* ":TID" until it is named */
	bool named;
	struct task *leader;	     /* may be itself */
	struct regions regions;	     /* a leader's */
	const struct image *program; /* a leader's first map since its exec, or NULL */
	struct counter *counters;
	size_t nr_counters;
};

/* Each is NULL until a record has told it. */
struct known_cgroup {
	const char *path;
	const char *labels; /* as the file has them, which need not be a proper set */
};

/* Zero but for texts, which keeps the names. That and last_version outlast a release. */
struct machine {
	struct interner *texts;
	uint64_t last_version;
	struct task *tasks, *last_task;
	struct interner cgroup_ids;
	struct known_cgroup *cgroups; /* numbered as the ids are */
	size_t nr_cgroups;
	struct regions kernel;
	struct image *images;
	struct shared_counter *counters;
};

void machine__release(struct machine *machine);

/* Takes in any record but a sample. */
int machine__apply(struct machine *machine, const struct record *record, struct error *err);

/* Makes a task that no record has told of. NULL without memory. */
struct task *machine__task(struct machine *machine, int32_t pid, int32_t tid);
/* Makes one that no record has told of. NULL without memory. */
struct known_cgroup *machine__cgroup(struct machine *machine, uint64_t id);
/* One that all tasks share, which is zero at first. NULL without memory. */
struct counter *machine__counter(struct machine *machine, uint64_t id);
