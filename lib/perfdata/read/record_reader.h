/* SPDX-License-Identifier: GPL-2.0-only */
/* One run of records: a file's data section, a data.N file or a pipe, with its own zstd stream. */
#pragma once

#include <zstd.h>

#include "perfdata/read/input.h"
#include "perfdata/record.h"

/* From record_reader__next(): the run ends in something that is no whole record, as err says. */
#define RECORDS_TORN (-EPIPE)

struct record_reader {
	const char *name;
	struct input input;
	bool swap;
	bool unsized;	   /* nothing says where its records end, so a torn tail is likely */
	uint64_t promised; /* where a header says that they end, or 0 */

	uint64_t whole_end;    /* a file cut here holds only whole records, all of them given out */
	uint64_t payload_left; /* of the last record */
	struct record last;    /* the last record that had a payload or was compressed */

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	bool unpacking;
	bool torn_chunk;
	bool barren;
	uint64_t chunk_size;
	struct input unpacked;
};

void record_reader__release(struct record_reader *records);

/*
 * Gives 1 and the next record, 0 at the end, or a negative errno. A compressed record comes out
 * itself, and then the records in it. The body is left in the writer's byte order.
 */
int record_reader__next(struct record_reader *records, struct record *record, struct error *err);

/* The type of the next record, without taking it; 0 if there is none. */
uint32_t record_reader__peek(struct record_reader *records);

/* Gives the size of the next part of the last record's payload, 0 at its end, or an error. */
ssize_t record_reader__payload(struct record_reader *records, const void **data, struct error *err);
