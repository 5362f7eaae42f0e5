/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A flight recorder's memory: the recent past as a run of segments. Each stands alone as a file
 * does, with ids and a zstd frame of its own, so a snapshot is the segments one after another.
 */
#pragma once

#include "stream/stream.h"

/* The past is cut this fine, so dropping the oldest segment costs little of it. */
#define PAST_SEGMENTS 16

struct past {
	struct stream_file *files; /* oldest first */
	struct buf *records;
	size_t nr;
	size_t size;	      /* of all the records */
	uint64_t next_id_set; /* that of the segment being written */
};

/* Takes over the file and its records, then drops the oldest segments until limit holds. */
int past__add(struct past *past, struct stream_file *file, struct buf *records, size_t limit);
void past__forget(struct past *past, size_t nr);
void past__release(struct past *past);
