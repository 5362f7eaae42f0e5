/* SPDX-License-Identifier: GPL-2.0-only */
/* The tasks, maps and cgroups that one file's records have told of so far. */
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

	/* For whoever looks up symbols to fill in. */
	struct binary *binary;
	const char *label;
	const struct unwind_table *table;
	int unwind_code; /* counted from 1 */
};

/* An extent. */
struct region {
	uint64_t start, end, offset;
	struct image *image;
};

/* Sorted and disjoint. A child shares its parent's until one of them changes. */
struct regions {
	size_t users;
	uint64_t version; /* no other set of regions in the replay has had it; never 0 */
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
	struct regions *regions;     /* a leader's, or NULL */
	const struct image *program; /* a leader's first map since its exec, or NULL */
	struct counter *counters;
	size_t nr_counters;
};

/* Zero but for texts, which keeps the names. That and last_version outlast a release. */
struct machine {
	struct interner *texts;
	uint64_t last_version;
	struct task *tasks, *last_task;
	struct machine_cgroup *cgroups;
	struct regions *kernel;
	struct interner image_keys;
	struct image **images;
	size_t nr_images;
};

void machine__release(struct machine *machine);

/* Takes in any record but a sample. */
int machine__apply(struct machine *machine, const struct record *record, struct error *err);

/* Makes a task that no record has told of. NULL without memory. */
struct task *machine__task(struct machine *machine, int32_t pid, int32_t tid);
/* NULL if it is unknown. */
const char *machine__cgroup(const struct machine *machine, uint64_t id);

/* regions may be NULL. */
const struct region *regions__find(const struct regions *regions, uint64_t address);
