/* SPDX-License-Identifier: GPL-2.0-only */
/* For qsort() and bsearch(). */
#pragma once

#include <stdint.h>

/* -1, 0 or 1, as strcmp() orders texts. Keys are chained with ?: */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders uint64_t, or structs that begin with one. */
static inline int compare_u64(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
