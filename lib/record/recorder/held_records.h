/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's records that wait, in order, behind a sample that a stage holds back. */
#pragma once

#include "record/stream/stream.h"

struct waiting_record {
	struct lane *lane;
	uint64_t time;
	uint64_t held_at;
	uint64_t previewed;		 /* for the stage that looks ahead; it starts as 0 */
	struct perf_event_header record; /* the rest of it follows */
};

/* It starts zeroed but for its limit, and takes memory only while it holds something. */
struct held_records {
	size_t limit;
	uint8_t *bytes;
	size_t first, end;
	bool keeps_memory; /* even while it is empty, as it will soon fill again */
};

void held_records__release(struct held_records *held);

/* Adds a record of this size, for the caller to fill in. NULL if there is no room. */
struct waiting_record *held_records__add(struct held_records *held, size_t record_size);
void held_records__remove_first(struct held_records *held);
/* Whether any one record could be added. */
bool held_records__has_room(const struct held_records *held);
/* NULL after the last. */
struct waiting_record *held_records__next(const struct held_records *held,
					  const struct waiting_record *record);

static inline struct waiting_record *held_records__first(const struct held_records *held)
{
	return held->first < held->end ? (struct waiting_record *)(held->bytes + held->first) :
					 NULL;
}
