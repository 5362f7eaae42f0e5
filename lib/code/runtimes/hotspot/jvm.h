/* SPDX-License-Identifier: GPL-2.0-only */
/* One JVM: reading its memory, and what has been learned from it. */
#pragma once

#include "code/runtimes/hotspot/layout.h"
#include "code/runtimes/hotspot/walk.h"

#define MAX_CODE_HEAPS 4

/*
 * A sample is looked at after it was taken, and by then the JVM may have given its addresses to
 * other code. So whatever is read is kept with the time in which it is known to have been there.
 */
struct known_span {
	uint64_t since, until;
};

struct code_heap {
	uint64_t start, end;
	uint64_t segment_map;
	uint32_t segment_shift;
	uint64_t address; /* of the JVM's own CodeHeap */
};

/* A counter of the JVM's, and when it was first seen to have its value. */
struct watched_count {
	uint64_t value, since;
};

/* See reuse.h. The first members are addresses of performance counters, or 0. */
struct reuse_watch {
	uint64_t old_collections[2], old_collection_starts[2], unloaded_classes, uptime;
	uint64_t compilations;
	struct watched_count collections, unloads;
	uint64_t short_life_seen;
	/* Nothing that was in use has been freed in these spans. */
	struct known_span classes, code;
	/* It rises unless the code cache is as it was at the last look. */
	uint64_t generation, code_state;
	bool gone;
};

struct jvm {
	struct jvm *prev, *next;
	struct memory *memory;
	const struct unwind_arch *arch;
	struct hotspot_layout layout;
	struct code_range code;
	uint64_t call_stub_return;
	uint64_t barrier; /* see parked.h; 0 if it has none */
	struct parked_layout parked;
	bool copies_parked;
	struct code_heap heaps[MAX_CODE_HEAPS];
	uint64_t clock_offset; /* as in struct runtime_step */
	struct reuse_watch reuse;
	/* A read has failed since this was last cleared. */
	bool failed;

	/* All of these are forgotten at once. */
	struct jvm_piece *pieces;
	size_t bytes;
	struct java_method *methods;
	struct code_site *sites;
	struct code_blob **blobs; /* by address */
	size_t nr_blobs;
};

/* A little-endian number of up to 8 bytes. If it cannot be read, it is 0 and failed is set. */
uint64_t jvm__number(struct jvm *jvm, uint64_t address, size_t size);

static inline uint64_t jvm__word(struct jvm *jvm, uint64_t address)
{
	return jvm__number(jvm, address, sizeof(uint64_t));
}

static inline uint32_t jvm__u32(struct jvm *jvm, uint64_t address)
{
	return jvm__number(jvm, address, sizeof(uint32_t));
}

static inline uint16_t jvm__u16(struct jvm *jvm, uint64_t address)
{
	return jvm__number(jvm, address, sizeof(uint16_t));
}

static inline uint8_t jvm__byte(struct jvm *jvm, uint64_t address)
{
	return jvm__number(jvm, address, sizeof(uint8_t));
}

static inline uint64_t jvm__mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* Takes a number in HotSpot's own packing, UNSIGNED5, and moves the address past it. */
uint32_t jvm__packed(struct jvm *jvm, uint64_t *address);

/* Zeroed memory that lasts until the JVM's pieces are released; or NULL. */
void *jvm__allocate(struct jvm *jvm, size_t size);
void jvm__release_pieces(struct jvm *jvm);
