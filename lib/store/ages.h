/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How old a session's files are, whatever the wall clock has done since it stamped them. A step of
 * that clock shows against CLOCK_BOOTTIME. Each is noted with the last file from before it, in an
 * extended attribute of the directory, so that the files themselves stay untouched.
 */
#pragma once

#include "store/names.h"

#define AGES_STEPS_MAX 32
/* Takes the place of the attribute on a file system that has none. */
#define AGES_FILE ".clock"

struct ages_name {
	int64_t start, sequence;
};

struct ages_step {
	struct ages_name last;
	int64_t size;
	int64_t ceiling; /* the time just after it; no file before it is later */
};

/* It is stored as it stands, in the host's byte order. */
struct ages {
	char boot[72];		 /* what CLOCK_BOOTTIME counts from: the boot and time namespace */
	int64_t now, offset;	 /* at the last look: the wall clock, and its lead over the other */
	struct ages_name newest; /* at the last look */
	uint64_t nr_steps;
	struct ages_step steps[AGES_STEPS_MAX];
};

/* path is as for openat(). */
void ages__load(struct ages *ages, int dir_fd, const char *path);
/* For whoever holds the directory's lock. */
void ages__save(const struct ages *ages, int dir_fd);

/* Looks at the clocks, and notes a step. files are all the sealed ones, oldest first. */
void ages__look(struct ages *ages, const struct stored_file *files, size_t count);
/* In nanoseconds, as of the last look. */
uint64_t ages__of(const struct ages *ages, const struct stored_file *file);
