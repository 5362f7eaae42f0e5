/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A flight recorder's memory: the recent past as a run of segments. Each stands alone as a file
 * does, with ids and a zstd frame of its own, so a snapshot is the segments one after another.
 */
#pragma once

#include "record/stream/stream.h"

/* The past is cut this fine, so dropping the oldest segment costs little of it. */
#define FLIGHT_SEGMENTS 16

struct flight_buffer {
	struct stream_file *files; /* oldest first */
	struct buf *records;
	size_t nr;
	size_t size;	      /* of all the records */
	uint64_t next_id_set; /* that of the segment being written */
};

/* Takes over the file and its records, then drops the oldest segments until limit holds. */
int flight_buffer__add(struct flight_buffer *flight, struct stream_file *file, struct buf *records,
		       size_t limit);
void flight_buffer__forget(struct flight_buffer *flight, size_t nr);
void flight_buffer__release(struct flight_buffer *flight);
