// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/tally.h"

#include <limits.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define KERNEL_NAME "[kernel.kallsyms]"

struct tallied_key {
	struct build_id id;
	char path[PATH_MAX];
};

struct tallied_binary {
	UT_hash_handle hh;
	uint16_t cpumode;
	bool listed;
	/* As in a key, but only as long as the path. */
	struct build_id id;
	char path[];
};

void tally__release(struct tally *tally)
{
	struct tallied_binary *binary = tally->binaries;

	HASH_CLEAR(hh, tally->binaries);
	while (binary)
		free(TAKE(binary, binary->hh.next));
}

static size_t make_key(struct tallied_key *key, const struct build_id *id, const char *path)
{
	/* The kernel's map is named after the symbol that it starts at, too. */
	size_t length = strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)) ?
				strnlen(path, sizeof(key->path) - 1) :
				strlen(KERNEL_NAME);

	key->id = *id;
	*(char *)mempcpy(key->path, path, length) = '\0';
	return sizeof(*id) + length + 1;
}

static int add_binary(struct tally *tally, const struct record *record)
{
	struct tallied_binary *binary;
	struct record_fields fields;
	struct tallied_key key;
	struct error ignored;
	size_t size;

	if (record__decode(record, &fields, &ignored) || !fields.build_id.size || !*fields.name)
		return 0;
	size = make_key(&key, &fields.build_id, fields.name);
	HASH_FIND(hh, tally->binaries, &key, size, binary);
	if (binary)
		return 0;
	binary = calloc(1, sizeof(*binary) + size);
	if (!binary)
		return -ENOMEM;
	binary->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	binary->id = key.id;
	memcpy(binary->path, key.path, size - sizeof(key.id));
	HASH_ADD_KEYPTR(hh, tally->binaries, (char *)binary + offsetof(struct tallied_binary, id),
			size, binary);
	if (binary->hh.tbl)
		return 0;
	free(binary);
	return -ENOMEM;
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
	struct tallied_key key;

	for (size_t i = 0; i < header->nr_build_ids; i++) {
		size_t size = make_key(&key, &header->build_ids[i].id, header->build_ids[i].path);

		HASH_FIND(hh, tally->binaries, &key, size, binary);
		if (binary)
			binary->listed = true;
	}
	for (binary = tally->binaries; binary; binary = binary->hh.next)
		if (!binary->listed &&
		    header__add_build_id(header, binary->cpumode, &binary->id, binary->path))
			return -ENOMEM;
	return header__set_sample_time(header, tally->first_time, tally->last_time);
}
