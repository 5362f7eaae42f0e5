// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/reuse.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define FIRST_VERSION_WITHOUT_SWEEPER 20
#define SHORT_LIFE (500 * MSEC)
#define SWEEPER_SUSPICION (2 * SEC)
#define LONGEST_UNSEEN_END (2 * SEC)
#define MAX_COUNTERS 2048

/* The format that jstat reads, hsperfdata 2. */
#define PERF_DATA_MAGIC 0xc0c0feca
#define PERF_DATA_FIRST_ENTRY 24
#define PERF_DATA_NR_ENTRIES 28
#define ENTRY_NAME 4
#define ENTRY_VALUE 16

/* By the clock of the samples. */
static uint64_t now(const struct jvm *jvm)
{
	return clock__now(CLOCK_MONOTONIC) - jvm->clock_offset;
}

/* Collector 0 is the young one. 1 is the full one, and 2 has the pauses of a concurrent cycle. */
static void note_counter(struct reuse_watch *watch, const char *name, uint64_t address)
{
	const struct {
		const char *name;
		uint64_t *address;
	} counters[] = {
		{ "sun.gc.collector.1.invocations", &watch->old_collections[0] },
		{ "sun.gc.collector.2.invocations", &watch->old_collections[1] },
		{ "sun.gc.collector.1.lastEntryTime", &watch->old_collection_starts[0] },
		{ "sun.gc.collector.2.lastEntryTime", &watch->old_collection_starts[1] },
		{ "java.cls.unloadedClasses", &watch->unloaded_classes },
		{ "sun.os.hrt.ticks", &watch->uptime },
		{ "sun.ci.totalCompiles", &watch->compilations },
	};

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (!strcmp(counters[i].name, name))
			*counters[i].address = address;
}

void reuse__begin(struct jvm *jvm)
{
	uint64_t data = jvm__word(jvm, jvm->layout.perf_data);
	uint64_t entry = data + jvm__u32(jvm, data + PERF_DATA_FIRST_ENTRY);
	uint32_t nr = jvm__u32(jvm, data) == PERF_DATA_MAGIC ?
			      jvm__u32(jvm, data + PERF_DATA_NR_ENTRIES) :
			      0;
	char name[64];

	jvm->reuse.generation = 1;
	for (uint32_t i = 0; i < MIN(nr, MAX_COUNTERS); i++, entry += jvm__u32(jvm, entry))
		if (memory__string(jvm->memory, entry + jvm__u32(jvm, entry + ENTRY_NAME), name,
				   sizeof(name)))
			note_counter(&jvm->reuse, name, entry + jvm__u32(jvm, entry + ENTRY_VALUE));
}

static uint64_t counter(struct jvm *jvm, uint64_t address)
{
	return address ? jvm__word(jvm, address) : 0;
}

/* With -XX:-UsePerfData there is only the count that has the young collections in it too. */
static uint64_t count_collections(struct jvm *jvm)
{
	const uint64_t *old = jvm->reuse.old_collections;

	if (old[0] || old[1])
		return counter(jvm, old[0]) + counter(jvm, old[1]);
	return jvm__u32(jvm,
			jvm__word(jvm, jvm->layout.java_heap) + jvm->layout.java_heap_collections);
}

/* At least this long ago: the JVM brings its uptime up to date only now and then. */
static uint64_t age_of_last_collection(struct jvm *jvm)
{
	const uint64_t *starts = jvm->reuse.old_collection_starts;
	uint64_t uptime = counter(jvm, jvm->reuse.uptime);
	uint64_t full = counter(jvm, starts[0]), concurrent = counter(jvm, starts[1]);

	return starts[0] || starts[1] ? uptime - MIN(uptime, MAX(full, concurrent)) : 0;
}

/* The end of a CodeHeap has its list of free blocks, and its counts of blobs and of segments. */
static uint64_t state_of_code(struct jvm *jvm)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t state = jvm__mix(0, counter(jvm, jvm->reuse.compilations));

	for (size_t i = 0; i < MAX_CODE_HEAPS && jvm->heaps[i].address; i++)
		for (uint64_t at = layout->heap_segment_shift; at < layout->heap_size;
		     at += sizeof(at))
			state = jvm__mix(state, jvm__word(jvm, jvm->heaps[i].address + at));
	return state;
}

static uint64_t unchanged_since(struct watched_count *count, uint64_t value, uint64_t time)
{
	if (count->value != value)
		*count = (struct watched_count){ value, time };
	return count->since;
}

static bool is_sweeping(const struct reuse_watch *watch, uint64_t time)
{
	return watch->short_life_seen && time < watch->short_life_seen + SWEEPER_SUSPICION;
}

bool reuse__refresh(struct jvm *jvm)
{
	struct reuse_watch *watch = &jvm->reuse;
	uint64_t before = now(jvm), after, age, collections, unloads, collected, unloaded, state;

	if (watch->gone)
		return false;
	memory__refresh();
	jvm->failed = false;
	age = age_of_last_collection(jvm);
	collections = count_collections(jvm);
	unloads = watch->unloaded_classes ? counter(jvm, watch->unloaded_classes) : collections;
	state = jvm__mix(jvm__mix(state_of_code(jvm), collections), unloads);
	watch->gone = jvm->failed;
	if (watch->gone)
		return false;

	watch->generation += TAKE(watch->code_state, state) != state || !watch->compilations;
	after = now(jvm);
	collected = unchanged_since(&watch->collections, collections, after);
	collected = MIN(collected, after - MIN(age, after));
	unloaded = unchanged_since(&watch->unloads, unloads, after);
	watch->classes = (struct known_span){ MIN(collected, unloaded), before };
	watch->code = watch->classes;
	if (jvm->layout.version >= FIRST_VERSION_WITHOUT_SWEEPER)
		watch->code.since = collected;
	else if (is_sweeping(watch, after))
		watch->code.since = after;
	return true;
}

void reuse__note_replaced_code(struct jvm *jvm, uint64_t last_seen, uint64_t time)
{
	if (time < last_seen + SHORT_LIFE)
		jvm->reuse.short_life_seen = time;
}

bool reuse__stable_at_exit(const struct jvm *jvm, uint64_t time)
{
	const struct reuse_watch *watch = &jvm->reuse;

	return watch->gone && time < watch->code.until + LONGEST_UNSEEN_END &&
	       !is_sweeping(watch, time);
}
