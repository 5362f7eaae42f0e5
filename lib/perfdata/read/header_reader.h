/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds a reader's header, from the sections of a file or from the records of a pipe. */
#pragma once

#include "perfdata/read/reader.h"
#include "perfdata/read/record_reader.h"

enum warning_kind {
	WARNING_TORN,
	WARNING_CHECKSUM,
	WARNING_DAMAGED_FEATURE,
	WARNING_NEW_FEATURE,
	WARNING_LATE_RECORDS,
};

struct header_reader {
	const char *name;
	struct header *header;
	struct reader_status status;
	unsigned int warned;
	uint64_t features_size;

	bool header_only;
	bool finished; /* the features have ended: names and groups are in force */
	uint64_t last_feature;
	/* Pipes from before perf 4.16 put these before the attrs that they refer to. */
	struct buf event_desc, group_desc;
	struct buf kept;
};

void header_reader__release(struct header_reader *headers);

void header_reader__warn(struct header_reader *headers, enum warning_kind kind, const char *fmt,
			 ...) printf_like(3, 4);
/* Notes damage that reading can go on after. */
void header_reader__fault(struct header_reader *headers, enum warning_kind kind,
			  const struct error *fault);

/* Adds the section that was found at offset, and empties it. Damage in it is only noted. */
int header_reader__feature(struct header_reader *headers, uint64_t feature, uint64_t offset,
			   struct buf *bytes, struct error *err);

/* Takes what a tool's record adds to the header, if anything. */
int header_reader__record(struct header_reader *headers, struct record_reader *records,
			  struct record *record, struct error *err);
/* Gives a name from the table of event types, which old files have, to its tracepoint. */
int header_reader__event_type(struct header_reader *headers, uint64_t config, const char *name,
			      size_t size);
int header_reader__finish(struct header_reader *headers, struct error *err);

/* Reads the header of a file in file layout, and sets the record reader to its records. */
int header_reader__file(struct header_reader *headers, struct record_reader *records,
			struct error *err);
