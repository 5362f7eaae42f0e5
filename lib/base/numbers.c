// SPDX-License-Identifier: GPL-2.0-only
#include "base/numbers.h"

#include "base/hash.h"

struct numbers {
	UT_hash_handle hh;
	uint64_t value;
	char key[];
};

uint64_t *numbers__find(struct numbers *numbers, const void *key, size_t size)
{
	struct numbers *found;

	HASH_FIND(hh, numbers, key, size, found);
	return found ? &found->value : NULL;
}

uint64_t *numbers__get(struct numbers **numbers, const void *key, size_t size)
{
	uint64_t *value = numbers__find(*numbers, key, size);
	struct numbers *added = value ? NULL : calloc(1, sizeof(*added) + size);

	if (!added)
		return value;
	memcpy(added->key, key, size);
	HASH_ADD_KEYPTR(hh, *numbers, added->key, size, added);
	return &added->value;
}

void numbers__clear(struct numbers **numbers)
{
	HASH_FREE_ALL(*numbers);
}
