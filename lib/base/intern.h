/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps one copy of each distinct run of bytes, and numbers them from 0 as they come. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zero is an empty table. */
struct interner {
	struct intern_slot *slots;
	struct intern_chunk *chunk; /* the newest of those that hold the copies */
	size_t count, nr_slots;
};

/* Gives the lasting copy, aligned to 8 bytes, or NULL without memory. number may be NULL. */
const void *interner__add(struct interner *interner, const void *data, size_t size, size_t *number);
const char *interner__text(struct interner *interner, const char *text);
void interner__release(struct interner *interner);
