/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out from a file's records the features that are known only at its end. */
#pragma once

#include "base/intern.h"
#include "perfdata/record.h"

struct tally {
	uint64_t nr_samples;
	uint64_t first_time, last_time;
	struct interner keys; /* numbers the binaries */
	struct tallied_binary *binaries;
	size_t nr_binaries;
};

#define autotally __attribute__((cleanup(tally__release)))

void tally__release(struct tally *tally);

/* These return 0 or -ENOMEM. */

int tally__add(struct tally *tally, const struct record *record);
/* Sets SAMPLE_TIME, and adds the build-ids of MMAP2 records that the header lacks. */
int tally__apply(struct tally *tally, struct header *header);
