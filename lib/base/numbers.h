/* SPDX-License-Identifier: GPL-2.0-only */
/* A map from any bytes to a number. NULL is the empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct numbers;

/* NULL if the key is absent. */
uint64_t *numbers__find(struct numbers *numbers, const void *key, size_t size);
/* Adds an absent key, with 0. NULL without memory. The address lasts until the map is cleared. */
uint64_t *numbers__get(struct numbers **numbers, const void *key, size_t size);
void numbers__clear(struct numbers **numbers);
