/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a perf map does not say: when its lines came, what it held before it was rewritten, and
 * whose code its process has inherited. Writers only append. Each entry has its own checksum, so a
 * torn or damaged one is passed over. Times are those of samples.
 */
#pragma once

#include "base/buf.h"
#include "base/build_id.h"

/* Files hold these letters. */
enum jit_event {
	JIT_SEEN = 's',	     /* at this time the list had this size */
	JIT_REWRITTEN = 'r', /* by this time another list had replaced the one that follows */
	JIT_FORKED = 'f', /* at this time it was forked off the process with the id that follows */
	JIT_SHARES = 'm', /* the same, and they run the code from memory that they share */
};

struct jit_entry {
	enum jit_event event;
	uint64_t time;
	uint64_t size;
	const void *data; /* of that size; NULL for JIT_SEEN */
};

void jit_journal__add(struct buf *journal, const struct jit_entry *entry);
/* The line that begins an entry whose data, with this XXH64, the caller writes after it. */
void jit_journal__add_head(struct buf *journal, const struct jit_entry *entry, uint64_t sum);
/* Gives the next sound entry from *at on, or false. */
bool jit_journal__next(const struct buf *journal, size_t *at, struct jit_entry *entry);
