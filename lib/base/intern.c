// SPDX-License-Identifier: GPL-2.0-only
#include "base/intern.h"

#include <stdbool.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"

#define FIRST_SLOTS 16
#define SMALLEST_CHUNK 1024
#define LARGEST_CHUNK (256 << 10)

/* Every sample's stack is looked up here: open addressing touches one slot and one copy. */
struct intern_slot {
	uint32_t hash, number;
	struct intern_copy *copy; /* NULL if it is free */
};

struct intern_copy {
	uint64_t size;
	uint8_t data[];
};

struct intern_chunk {
	struct intern_chunk *previous;
	uint64_t size, used;
	uint8_t data[];
};

static int grow(struct interner *interner)
{
	size_t nr_slots = MAX(2 * interner->nr_slots, FIRST_SLOTS);
	struct intern_slot *slots = calloc(nr_slots, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < interner->nr_slots; i++) {
		size_t at = interner->slots[i].hash & (nr_slots - 1);

		if (!interner->slots[i].copy)
			continue;
		while (slots[at].copy)
			at = (at + 1) & (nr_slots - 1);
		slots[at] = interner->slots[i];
	}
	free(TAKE(interner->slots, slots));
	interner->nr_slots = nr_slots;
	return 0;
}

static struct intern_copy *make_copy(struct interner *interner, const void *data, size_t size)
{
	size_t needed = sizeof(struct intern_copy) + ALIGN8(size);
	struct intern_chunk *chunk = interner->chunk;
	struct intern_copy *copy;

	if (!chunk || chunk->size - chunk->used < needed) {
		size_t room = chunk ? MIN(2 * chunk->size, LARGEST_CHUNK) : SMALLEST_CHUNK;

		room = MAX(room, needed);
		chunk = malloc(sizeof(*chunk) + room);
		if (!chunk)
			return NULL;
		*chunk = (struct intern_chunk){ .previous = interner->chunk, .size = room };
		interner->chunk = chunk;
	}
	copy = (struct intern_copy *)(chunk->data + chunk->used);
	chunk->used += needed;
	copy->size = size;
	if (size)
		memcpy(copy->data, data, size);
	return copy;
}

static bool holds(const struct intern_slot *slot, uint32_t hash, const void *data, size_t size)
{
	return slot->hash == hash && slot->copy->size == size &&
	       (!size || !memcmp(slot->copy->data, data, size));
}

const void *interner__add(struct interner *interner, const void *data, size_t size, size_t *number)
{
	uint32_t hash = XXH3_64bits(data, size);
	struct intern_slot *slot;

	if (4 * interner->count >= 3 * interner->nr_slots && grow(interner))
		return NULL;
	for (size_t at = hash;; at++) {
		slot = &interner->slots[at & (interner->nr_slots - 1)];
		if (!slot->copy || holds(slot, hash, data, size))
			break;
	}
	if (!slot->copy) {
		if (interner->count == UINT32_MAX ||
		    !(slot->copy = make_copy(interner, data, size)))
			return NULL;
		slot->hash = hash;
		slot->number = interner->count++;
	}
	if (number)
		*number = slot->number;
	return slot->copy->data;
}

const char *interner__text(struct interner *interner, const char *text)
{
	return interner__add(interner, text, strlen(text) + 1, NULL);
}

void interner__release(struct interner *interner)
{
	while (interner->chunk)
		free(TAKE(interner->chunk, interner->chunk->previous));
	free(interner->slots);
	*interner = (struct interner){ 0 };
}
