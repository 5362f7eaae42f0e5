/* SPDX-License-Identifier: GPL-2.0-only */
/* What the rows of the recording options fill in. For options.c alone. */
#pragma once

#include "base/clock.h"
#include "record/spec/options.h"

#define MIN_ROTATE_SIZE 1024
#define MIN_ROTATE_TIME (10 * MSEC)

/* The options, and what else must be known until all are read. */
struct draft {
	struct options options;		      /* first, so that options__free() frees it all */
	char target_option[OPTION_NAME_SIZE]; /* the one that chose the target, or "" */
	bool stored;
	bool all_cpus, compress, no_compress;
	bool switch_output;
	uint64_t switch_size, switch_time;
};

/* --name and -o, which are for the caller alone, and so are not among the session's words. */
extern const struct option_row local_options[];
