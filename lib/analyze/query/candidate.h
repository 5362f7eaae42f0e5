/* SPDX-License-Identifier: GPL-2.0-only */
/* A file that a selection may take, and the time of day that it stands for. */
#pragma once

#include "analyze/query/chosen_file.h"
#include "analyze/query/sources.h"
#include "base/clock.h"
#include "store/coverage.h"

/* A name is floored to a second, and a file's first samples were taken before it was made. */
#define NAME_SLACK (3 * SEC)

struct candidate {
	struct found_file *found;
	struct chosen_file file; /* whole, and by the wall clock of its header */
	bool examined, readable;
	bool timed;	 /* its header gives the times of its first and last samples */
	bool damaged;	 /* what its header says may be wrong */
	bool other_host; /* --host leaves it out */
	bool copy;	 /* another candidate has the same recording */
	uint64_t modified;

	/* By the samples' clock. */
	uint64_t first, last;
	uint64_t begun; /* when its header's clocks were read */
	uint64_t ended; /* when its recording ended; 0 if it does not say */
	struct clock_step *steps;
	size_t nr_steps;
};

/* newest says that no file of its folder is named after it. Gives 0 or -ENOMEM. */
int candidate__read_times(struct candidate *candidate, const struct header *header, bool newest,
			  uint64_t now);
/* Lets a file stand for the idle time up to the next one of its session. */
void candidate__close_seam(struct candidate *candidate, const struct candidate *next);

/* What lies between two steps of the wall clock. index is at most nr_steps. */
struct chosen_file candidate__part(const struct candidate *candidate, size_t index);
/* Whether two snapshots of one session have their times by the same clock. */
bool candidate__same_boot(const struct candidate *earlier, const struct candidate *later);

/*
 * Whether names can tell which headers are worth reading. files are one folder's named ones, in
 * order, of which the first and the last have been examined.
 */
bool candidates__go_by_name(const struct candidate *files, size_t count);
/* If so, whether one is worth it for a range. It is any file but the first. */
bool candidates__may_hold(const struct candidate *files, size_t count, size_t index,
			  const struct range *range);
