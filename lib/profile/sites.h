/* SPDX-License-Identifier: GPL-2.0-only */
/* What each address of a sampled process comes to in a profile. It is all that calls lib/symbols.
 */
#pragma once

#include <pthread.h>

#include "base/intern.h"
#include "profile/profile.h"
#include "query/replay.h"
#include "unwind/unwind.h"

/* Threads read each binary once between them. */
struct shared_symbols {
	struct symbols *symbols;
	pthread_mutex_t lock;
};

struct site {
	const uint32_t *inlined; /* the frames of what was inlined there, the innermost first */
	uint32_t frame;		 /* of the function that holds them */
	uint8_t nr_inlined;
	uint8_t gap;   /* enum name_gap */
	uint8_t entry; /* enum entry_verdict */
	bool trap;     /* it was not called, but entered from an instruction that has yet to run */
};

#define SITE_CACHE_BITS 16

/* What an address came to in one version of a set of regions. */
struct cached_site {
	uint64_t version;
	uint64_t address;
	struct site site;
};

/* Zero but for the first three. */
struct sites {
	struct profile *profile;
	struct shared_symbols *shared;
	unsigned int flags; /* enum locate_flag */

	const struct replay_record *record; /* whose addresses are looked up */
	struct strings without_lines;	    /* the binaries of which they were wanted in vain */
	struct interner kept;
	struct cached_site cache[1 << SITE_CACHE_BITS];
	/* Behind that, by binary and offset, which other processes and files have too. */
	struct cached_site known[1 << SITE_CACHE_BITS];
};

void sites__release(struct sites *sites);

/* context is a PERF_CONTEXT_*. The site lasts until the next call. NULL without memory. */
const struct site *sites__find(struct sites *sites, uint64_t context, uint64_t address);

/* For an unwind_process whose context is the sites. */
enum unwind_code sites__find_code(void *sites, uint64_t address, struct unwind_mapping *map);
