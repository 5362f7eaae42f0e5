/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Summaries as blobs. A blob is a run of numbers, each split into its length in bits, which zstd
 * codes well, and its other bits, which are noise and are stored as they are:
 *
 *	u64 XXH3 of the rest, u32 count of numbers, u32 size of the lengths, lengths, bits
 */
#pragma once

#include "analyze/history/summary.h"
#include "base/buf.h"

/* The most numbers in one blob. */
#define MAX_PACKED_NUMBERS (1u << 25)

/* These append to out, and give 0, -ENOMEM or -EFBIG. The head is all that is not in a table. */
int summary__pack_head(const struct summary *summary, struct buf *out);
/* A tight one is smaller, takes longer to make, and needs TIGHT_SCHEMA_VERSION. */
int summary__pack_table(const struct summary *summary, enum summary_table table, bool tight,
			struct buf *out);

/* These fill in a part that the summary lacks so far, and give 0, -ENOMEM or -EBADMSG. */
int summary__unpack_head(struct summary *summary, const void *data, size_t size);
int summary__unpack_table(struct summary *summary, enum summary_table table, const void *data,
			  size_t size);

/* What a blob's first eight bytes must hold, given the rest. */
uint64_t packing__checksum(const void *data, size_t size);
