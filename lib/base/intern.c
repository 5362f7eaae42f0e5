// SPDX-License-Identifier: GPL-2.0-only
#include "base/intern.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct interned {
	UT_hash_handle hh;
	size_t number;
	uint8_t data[];
};

/* Eight bytes a step, since every sample's stack passes through here. */
static unsigned int hash_bytes(const uint8_t *data, size_t size)
{
	uint64_t hash = size, word;

	for (size_t at = 0; at < size; at += sizeof(word)) {
		word = 0;
		if (size - at >= sizeof(word))
			memcpy(&word, data + at, sizeof(word));
		else
			memcpy(&word, data + at, size - at);
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	return hash * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

const void *interner__add(struct interner *interner, const void *data, size_t size, size_t *number)
{
	unsigned int hash = hash_bytes(data, size);
	struct interned *entry;

	HASH_FIND_BYHASHVALUE(hh, interner->entries, data, size, hash, entry);
	if (!entry) {
		entry = malloc(sizeof(*entry) + size);
		if (!entry)
			return NULL;
		entry->number = HASH_COUNT(interner->entries);
		memcpy(entry->data, data, size);
		HASH_ADD_KEYPTR_BYHASHVALUE(hh, interner->entries, entry->data, size, hash, entry);
		if (!entry->hh.tbl) {
			free(entry);
			return NULL;
		}
	}
	if (number)
		*number = entry->number;
	return entry->data;
}

const char *interner__text(struct interner *interner, const char *text)
{
	return interner__add(interner, text, strlen(text) + 1, NULL);
}

void interner__release(struct interner *interner)
{
	struct interned *entry = interner->entries, *next;

	HASH_CLEAR(hh, interner->entries);
	for (; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}
