/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Compresses a stream's records, makes the headers of its files, and hands both to a spool. A sink
 * decides where files begin and end, and what goes into them.
 */
#pragma once

#include "perfdata/write/packer.h"
#include "record/memory/ledger.h"
#include "record/recorder/spool.h"
#include "record/stream/stream.h"
#include "store/coverage.h"

struct output;

/* Here and below, an int is 0 or a negative errno. */
struct sink {
	/* Its files have the past that it holds in memory, and not each record once as it comes. */
	bool holds_past;
	/* Sets cut_size, and begins the first file if there is to be one yet. */
	int (*start)(struct output *output);
	/* Has the open file sealed. Unless it is the last, recording goes on. */
	int (*seal)(struct output *output, bool last);

	/* The rest may be NULL. This one is due between two passes, once the output is full. */
	int (*cut)(struct output *output);
	/* Sees the packed records just before they go to the file, if one is open. */
	int (*keep)(struct output *output);
	/* The wall clock has stepped by this much. */
	int (*follow_step)(struct output *output, int64_t step);
	void (*release)(struct output *output);
};

extern const struct sink files_sink, pipe_sink, flight_sink;

struct output {
	/* Set by the caller. */
	const struct sink *sink;
	const char *name;
	const struct options *options;
	struct stream *stream;
	struct spool *spool;
	struct ledger *ledger; /* or NULL */
	bool restarted;	       /* it takes over from an earlier worker; cleared by the first seal */

	/* Set by the sink. */
	void *state;
	uint64_t cut_size;  /* the size at which it is full; 0 for never */
	size_t extra_queue; /* what may wait for the disk beyond the usual */

	struct header *host; /* the features that describe the machine */
	struct packer *packer;
	struct buf packed; /* not yet handed over */
	size_t batch_size;
	size_t opening_size; /* of what the ledger began the stream's file with, which does not fill
				it */
	bool full;

	bool open;	 /* the spool has a file */
	uint64_t number; /* of that file, from 1 */
	struct header *header;
	uint64_t raw_size;
	uint64_t size;
	uint64_t booked_at_begin; /* samples and losses, over all events */

	uint64_t wall_offset; /* from the samples' clock to the wall clock, as last seen */
	uint64_t wall_uncertainty;
	int64_t unreported_step; /* the sum of its steps; the caller clears it */
	bool stepped_back;	 /* since the last file began */
	struct coverage coverage;
	uint64_t paused_at; /* by the samples' clock; 0 while sampling */
};

int output__start(struct output *output, struct error *err);
void output__release(struct output *output);

/*
 * Compresses the stream's records, which is due when they reach batch_size. With flush, all that
 * has been recorded, and all that has been lost, goes on its way to the file.
 */
int output__take_batch(struct output *output, bool flush);

/* The open file lacks samples, losses and totals. */
bool output__is_empty(const struct output *output);
void output__set_paused(struct output *output, bool paused);
/* Call it after a drain. */
int output__follow_clock(struct output *output);

/* When the disk will not take the queue: books it as lost, and saves what it can of the file. */
void output__give_up(struct output *output);

/* For the sinks. */

/* Gives the time by the samples' clock, and returns the wall clock's step since the last call. */
int64_t output__read_clocks(struct output *output, uint64_t *now);
/* The file stands for the time from oldest on, and its events have the ids of a run of id sets. */
int output__begin_file(struct output *output, uint64_t oldest, uint64_t now, uint64_t first_id_set,
		       size_t nr_id_sets);
/* Begins the stream's file with all that the ledger holds. */
int output__open_ledger(struct output *output);
/* Queues the packed records for the open file. */
int output__send(struct output *output);
/* Ends the stream's file, and with it the zstd frame. */
int output__finish_records(struct output *output);
/* Has the open file sealed, as one that holds these of the stream's. */
int output__seal_file(struct output *output, const struct stream_file *files, size_t nr_files);

/* A flight recorder's file has all of its past, and what is recorded until it is sealed. */
int flight_sink__begin_snapshot(struct output *output);
