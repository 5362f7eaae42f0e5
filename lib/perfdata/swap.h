/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns fields from the other byte order, in place. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* shape has the size of each field, x for 8 bytes that stay, and * before a part that repeats. */
void fields__swap(const char *shape, uint8_t *at, size_t left);
void attr__swap(void *attr, size_t size);

/*
 * Reorders C bit-fields, which the other byte order lays out from the other end of the word.
 * widths ends with 0, after which every field is one bit.
 */
uint64_t bitfields__swap(uint64_t word, const uint8_t *widths);
