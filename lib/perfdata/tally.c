// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/tally.h"

#include <limits.h>

#define KERNEL_NAME "[kernel.kallsyms]"

struct tallied_key {
	struct build_id id;
	char path[PATH_MAX];
};

struct tallied_binary {
	const struct tallied_key *key; /* only as long as its path */
	uint16_t cpumode;
	bool listed;
};

void tally__release(struct tally *tally)
{
	interner__release(&tally->keys);
	free(TAKE_PTR(tally->binaries));
}

/* Adds it if it is new. Gives NULL without memory. */
static struct tallied_binary *find_binary(struct tally *tally, const struct build_id *id,
					  const char *path, uint16_t cpumode)
{
	/* The kernel's map is named after the symbol that it starts at, too. */
	size_t length = strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)) ?
				strnlen(path, PATH_MAX - 1) :
				strlen(KERNEL_NAME);
	struct tallied_key key = { .id = *id };
	const struct tallied_key *kept;
	size_t number;

	memcpy(key.path, path, length);
	kept = interner__add(&tally->keys, &key, sizeof(*id) + length + 1, &number);
	if (kept && number == tally->nr_binaries &&
	    ARRAY_APPEND(tally->binaries, tally->nr_binaries))
		tally->binaries[number] = (struct tallied_binary){ kept, cpumode, false };
	return kept && number < tally->nr_binaries ? &tally->binaries[number] : NULL;
}

static int add_binary(struct tally *tally, const struct record *record)
{
	uint16_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct record_fields fields;
	struct error ignored;

	if (record__decode(record, &fields, &ignored) || !fields.build_id.size || !*fields.name)
		return 0;
	return find_binary(tally, &fields.build_id, fields.name, cpumode) ? 0 : -ENOMEM;
}

int tally__add(struct tally *tally, const struct record *record)
{
	if (record->type == PERF_RECORD_MMAP2)
		return add_binary(tally, record);
	if (record->type != PERF_RECORD_SAMPLE)
		return 0;
	tally->nr_samples++;
	if (record->time) {
		tally->first_time = MIN(tally->first_time ?: record->time, record->time);
		tally->last_time = MAX(tally->last_time, record->time);
	}
	return 0;
}

int tally__apply(struct tally *tally, struct header *header)
{
	struct tallied_binary *binary;

	for (size_t i = 0; i < header->nr_build_ids; i++) {
		binary = find_binary(tally, &header->build_ids[i].id, header->build_ids[i].path, 0);
		if (!binary)
			return -ENOMEM;
		binary->listed = true;
	}
	for (size_t i = 0; i < tally->nr_binaries; i++) {
		binary = &tally->binaries[i];
		if (!binary->listed && header__add_build_id(header, binary->cpumode,
							    &binary->key->id, binary->key->path))
			return -ENOMEM;
	}
	return header__set_sample_time(header, tally->first_time, tally->last_time);
}
