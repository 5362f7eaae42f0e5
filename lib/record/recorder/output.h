/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts a stream into files: compresses its records, makes their headers, and hands both to a spool.
 */
#pragma once

#include "perfdata/write/packer.h"
#include "record/recorder/flight_buffer.h"
#include "record/recorder/spool.h"
#include "store/coverage.h"

struct output {
	/* Set by the caller. */
	const char *name;
	const struct options *options;
	struct stream *stream;
	struct spool *spool;
	bool piped;
	bool restarted; /* it takes over from an earlier worker; cleared by the first seal */

	struct header *host; /* the features that describe the machine */
	struct packer *packer;
	struct buf packed; /* not yet handed over */
	size_t batch_size;
	bool full; /* the file, or a flight recorder's segment, has reached its size */

	bool open;	 /* the spool has a file; for a flight recorder, a snapshot */
	uint64_t number; /* of that file, from 1 */
	struct header *header;
	uint64_t raw_size;
	uint64_t size;
	uint64_t booked_at_begin; /* samples and losses, over all events */

	uint64_t wall_offset; /* from the samples' clock to the wall clock, as last seen */
	uint64_t wall_uncertainty;
	int64_t untold_step; /* the sum of its steps; the caller clears it */
	bool stepped_back;   /* since the last file began */
	struct coverage coverage;
	uint64_t paused_at; /* by the samples' clock; 0 while sampling */

	struct flight_buffer flight;
	struct buf segment;
	bool segment_overflowed;
};

/* Those that return an int give 0 or a negative errno. */

int output__start(struct output *output, struct error *err);
void output__release(struct output *output);

/* Compresses the stream's records. It is due when they reach batch_size. */
int output__take_batch(struct output *output);
/* Sends all that has been recorded, and all that has been lost, on its way to the file. */
int output__flush(struct output *output);

/* Either of those may leave it full, and then this begins the next file or segment. */
int output__cut(struct output *output);

bool output__is_empty(const struct output *output);
/* Has the file sealed. Unless it is the last, the next one begins. */
int output__rotate(struct output *output, bool last);

void output__set_paused(struct output *output, bool paused);
/* Call it after a drain. A file has one wall clock, so a step of that ends the file. */
int output__follow_clock(struct output *output);

/* A flight recorder's file: all of its past, and what is recorded between these two calls. */
int output__begin_snapshot(struct output *output);
int output__end_snapshot(struct output *output);

/* When the disk will not take the queue: books it as lost, and saves what it can of the file. */
void output__give_up(struct output *output);
