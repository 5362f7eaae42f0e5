/* SPDX-License-Identifier: GPL-2.0-only */
/* uthash, which left to itself exits with no word when it is short of memory. */
#pragma once

#include <uthash.h>

#include "base/cleanup.h"
#include "base/memory.h"

#undef uthash_malloc
#define uthash_malloc(size) memory__insist(size)

/* Empties a table whose entries own nothing but their own memory. */
#define HASH_FREE_ALL(head)                                  \
	do {                                                 \
		__typeof__(head) entry_ = (head);            \
                                                             \
		HASH_CLEAR(hh, head);                        \
		while (entry_)                               \
			free(TAKE(entry_, entry_->hh.next)); \
	} while (0)
