/* SPDX-License-Identifier: GPL-2.0-only */
/* What each address of a sampled process comes to in a profile. Only this looks up symbols. */
#pragma once

#include <pthread.h>

#include "analyze/profile/profile.h"
#include "analyze/query/replay.h"
#include "base/intern.h"
#include "code/unwind/unwind.h"

/* Threads read each binary once between them. */
struct shared_symbols {
	struct symbols *symbols;
	pthread_mutex_t lock;
};

struct site {
	const uint32_t *inlined; /* the frames of what was inlined there, the innermost first */
	uint32_t frame;		 /* of the function that holds them */
	uint8_t nr_inlined;
	uint8_t gap;	 /* enum name_gap */
	uint8_t entry;	 /* enum entry_verdict */
	bool varies : 1; /* at another time, another function lay there */
	bool trap : 1; /* it was not called, but entered from an instruction that has yet to run */
};

#define SITE_CACHE_BITS 12

/* What an address came to in one version of a set of regions. */
struct cached_site {
	uint64_t version;
	uint64_t address;
	struct site site;
};

static inline struct cached_site *cached_site__place(struct cached_site *cache, uint64_t version,
						     uint64_t address)
{
	return &cache[(address ^ version << 32) * UINT64_C(0x9e3779b97f4a7c15) >>
		      (64 - SITE_CACHE_BITS)];
}

/* Zero but for the first four. */
struct sites {
	struct profile *profile;
	struct shared_symbols *shared;
	unsigned int flags;  /* enum locate_flag */
	unsigned int wanted; /* enum profile_flag */

	const struct replay_record *record; /* whose addresses are looked up */
	struct strings without_lines;	    /* the binaries of which they were wanted in vain */
	struct interner kept;
	struct cached_site cache[1 << SITE_CACHE_BITS];
	/* Behind that, by binary and offset, which other processes and files have too. */
	struct cached_site *known;
	size_t nr_known, known_room;
};

void sites__release(struct sites *sites);

/* context is a PERF_CONTEXT_*. The site lasts until the next call. NULL without memory. */
const struct site *sites__find(struct sites *sites, uint64_t context, uint64_t address);

/* The version of the regions in which a context's addresses lie. Never 0. */
uint64_t sites__version(const struct sites *sites, uint64_t context);

/* What sites__find() would give, if it is at hand; or NULL. */
static inline const struct site *sites__cached(struct sites *sites, uint64_t version,
					       uint64_t address)
{
	const struct cached_site *cached = cached_site__place(sites->cache, version, address);

	return cached->version == version && cached->address == address ? &cached->site : NULL;
}

/* For an unwind_process whose context is the sites. */
enum unwind_code sites__find_code(void *sites, uint64_t address, struct unwind_mapping *map);
