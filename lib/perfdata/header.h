/* SPDX-License-Identifier: GPL-2.0-only */
/* What a perf.data says about itself: its events, groups and features. */
#pragma once

#include "base/buf.h"
#include "base/build_id.h"
#include "base/cleanup.h"
#include "perfdata/format.h"

struct header_event {
	struct perf_event_attr attr; /* zero past what the file held */
	struct buf attr_tail;	     /* fields newer than this build's struct */
	uint32_t stored_size;	     /* of the attr as it was given */
	char *name;		     /* a reader makes one up where the file has none */
	bool name_made_up;
	uint64_t *ids;
	size_t nr_ids;
};

/* The name that perf stores for a group that has none. */
#define ANONYMOUS_GROUP "{anon_group}"

struct header_group {
	char *name;
	size_t leader;
	size_t nr_members;
};

struct header_build_id {
	uint16_t cpumode;
	int32_t pid; /* -1 for the host, else a guest's */
	struct build_id id;
	char *path;
};

struct header {
	struct header_event *events;
	size_t nr_events;
	struct header_group *groups;
	size_t nr_groups;
	struct header_build_id *build_ids;
	size_t nr_build_ids;

	/* The features that were set or read. Those not parsed above are kept as bytes. */
	uint64_t present[FEATURE_BITS / 64];
	/* Those of them that cannot be written again: damaged, or in a foreign byte order. */
	uint64_t unusable[FEATURE_BITS / 64];
	struct buf features[FEATURE_BITS];

	/* A hash table from id to event. */
	struct id_slot *slots;
	size_t nr_slots;
	size_t nr_ids;
};

static inline bool feature_bits__has(const uint64_t *bits, unsigned int feature)
{
	return bits[feature / 64] >> (feature % 64) & 1;
}

static inline void feature_bits__set(uint64_t *bits, unsigned int feature, bool value)
{
	bits[feature / 64] &= ~(UINT64_C(1) << (feature % 64));
	bits[feature / 64] |= (uint64_t)value << (feature % 64);
}

static inline bool header__has(const struct header *header, unsigned int feature)
{
	return feature_bits__has(header->present, feature);
}

/* Functions that return an int give 0 or -ENOMEM. Arguments are copied. */

struct header *header__new(void);
struct header *header__clone(const struct header *header);
void header__free(struct header *header);
DEFINE_CLEANUP(struct header *, header__free)

int header__add_event(struct header *header, const struct perf_event_attr *attr, const char *name,
		      const uint64_t *ids, size_t nr_ids);
/* The same for an attr of any size, such as one with fields newer than this build's struct. */
int header__add_sized_event(struct header *header, const void *attr, size_t attr_size,
			    const char *name, const uint64_t *ids, size_t nr_ids);
int header__add_id(struct header *header, size_t event, uint64_t id);
int header__name_event(struct header *header, size_t event, const char *name);
/* The group is nr_members events, the leader included, from index leader on. */
int header__add_group(struct header *header, const char *name, size_t leader, size_t nr_members);
/* cpumode is PERF_RECORD_MISC_KERNEL or PERF_RECORD_MISC_USER. */
int header__add_build_id(struct header *header, uint16_t cpumode, const struct build_id *id,
			 const char *path);

int header__set_cmdline(struct header *header, const char *const *words, size_t nr_words);
/* CLOCKID and CLOCK_DATA: one moment by the wall clock and by the samples' clock. */
int header__set_clock(struct header *header, int clockid, uint64_t wall_ns, uint64_t clock_ns);
int header__set_sample_time(struct header *header, uint64_t first, uint64_t last);
/* COMPRESSED, for records from a packer. The sizes give the ratio, and may be 0. */
int header__set_compression(struct header *header, int level, uint64_t raw_size,
			    uint64_t packed_size);

/* Any feature that is kept as bytes, in this host's byte order. */
int header__set_feature(struct header *header, unsigned int feature, const void *data, size_t size);
/* The same from a buffer, which it empties. */
int header__take_feature(struct header *header, unsigned int feature, struct buf *bytes);
int header__set_text(struct header *header, unsigned int feature, const char *text);
void header__drop_feature(struct header *header, unsigned int feature);
/* Appends a string as features hold it. */
void header__write_string(struct buf *out, const char *text);

/* The index of the event that has this id, or -1. */
int header__find_event(const struct header *header, uint64_t id);

/* These give NULL or false where the feature is absent. What they return is the header's. */

const struct buf *header__feature(const struct header *header, unsigned int feature);
/* HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC or CPUID. */
const char *header__text(const struct header *header, unsigned int feature);
/* Walks CMDLINE: gives the first word for NULL, and otherwise the one after word. */
const char *header__next_word(const struct header *header, const char *word);
const char *header__pmu_name(const struct header *header, uint32_t type);
bool header__clock(const struct header *header, int *clockid, uint64_t *wall_ns,
		   uint64_t *clock_ns);
bool header__sample_time(const struct header *header, uint64_t *first, uint64_t *last);
bool header__compression(const struct header *header, int *level);
bool header__nr_cpus(const struct header *header, uint32_t *available, uint32_t *online);
