/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads any perf.data: a file, a pipe or a directory, in either byte order, compressed or not. */
#pragma once

#include <sys/types.h>

#include "perfdata/read/skim.h"
#include "perfdata/sample.h"

enum reader_flag {
	/* Records that have a time come sorted by it; the others come as they are met. */
	READER_TIME_ORDER = 1 << 0,
	/* Stop at a pipe's end marker, and do not wait for what follows it. */
	READER_HEADER_ONLY = 1 << 1,
	/*
	 * Also give the compressed records themselves, and those that open a pipe. A pipe's
	 * header then fills up as they are read.
	 */
	READER_EVERY_RECORD = 1 << 2,
	/* Copy a stream to a temporary file first, so that no payload turns out torn half way. */
	READER_SPOOL = 1 << 3,
};

enum reader_mode {
	READER_FILE,
	READER_PIPE,
	READER_DIR
};

/* What a reader has found out so far. */
struct reader_status {
	enum reader_mode mode;
	bool swapped;
	bool compressed;
	bool truncated;		 /* it ends early, or in something that is no record */
	bool tracing_in_records; /* the header has tracing data, but not from a feature */
	bool checksummed;
	bool mismatch;	   /* with its checksums; a header-only reader checks all but the records */
	uint64_t checksum; /* as it is stored, and so the same for a copy of the file */
	bool has_marker;
	uint64_t unknown_features;
	uint64_t data_offset; /* of the first record that is not part of the header */
	uint64_t whole_end;   /* once at the end: where the last whole record stops */
	/* The first damage that reading went on after, a torn tail included; code 0 if none. */
	struct error fault;
	/* What to tell a person: that fault, and at most one line for each other kind of thing. */
	char *warnings[8];
	size_t nr_warnings;
};

struct reader;

/* Reads the header. "-" is stdin. flags are enum reader_flag. */
int reader__open(const char *path, unsigned int flags, struct reader **reader, struct error *err);
/* A whole file, or a stream from where it stands. The descriptor stays the caller's. */
int reader__open_fd(int fd, const char *name, unsigned int flags, struct reader **reader,
		    struct error *err);
/* A perf.data that lies inside a larger file. */
int reader__open_range(int fd, uint64_t offset, uint64_t size, const char *name, unsigned int flags,
		       struct reader **reader, struct error *err);
void reader__free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader__free)

/*
 * Both last as long as the reader. A pipe may add events and features between records, which
 * moves the header's arrays: keep indexes, not pointers into them.
 */
const struct header *reader__header(const struct reader *reader);
const struct reader_status *reader__status(const struct reader *reader);

/*
 * Gives 1 and a record, whose data lasts until the next call; 0 at the end, also at a torn one,
 * which the status tells of; or a negative errno, once every record before the damage is out.
 */
int reader__next(struct reader *reader, struct record *record, struct error *err);

/*
 * Gives the size of the next part of the last record's payload, 0 after the last part, or a
 * negative errno. The record's own data is gone after this. What is not read is skipped.
 */
ssize_t reader__payload(struct reader *reader, const void **data, struct error *err);

/*
 * After reader__next() has given a sample: adds the sound samples that follow it to totals and
 * passes over them, as far as that is cheap. Those that it leaves come from reader__next().
 */
void reader__skim(struct reader *reader, const struct record *sample, struct sample_totals *totals);
