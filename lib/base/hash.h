/* SPDX-License-Identifier: GPL-2.0-only */
/* uthash, which left to itself exits with no word when it is short of memory. */
#pragma once

#include <uthash.h>

#include "base/memory.h"

#undef uthash_malloc
#define uthash_malloc(size) memory__insist(size)
