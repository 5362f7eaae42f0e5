/* SPDX-License-Identifier: GPL-2.0-only */
/* One executable mapping, as the kernel or /proc describes it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/build_id.h"

/* What the kernel's records call memory that has no file, such as a JIT's code. */
#define ANONYMOUS_PATH "//anon"

/* What tells one mapped file from another of the same path: a build-id, or else an inode. */
struct file_identity {
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	struct build_id build_id;
	uint8_t unused[3]; /* no padding, so that it can be hashed */
};

#define NR_PARENTS 3

/* A process's parent, grandparent and so on, or 0. In a container they have the same files. */
struct parents {
	pid_t pids[NR_PARENTS];
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint32_t prot;
	uint32_t flags;
	struct file_identity identity;
	const char *path;
	uint64_t time;	   /* when it was made; 0 if that is unknown */
	bool follows_file; /* in /proc's list, where it may also be the first */
	struct parents parents;
};

/* Returns 0 to go on, or a negative errno. */
typedef int mapping_fn(void *context, const struct mapping *mapping);
