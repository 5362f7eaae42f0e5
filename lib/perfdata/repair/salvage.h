/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies what is whole in any perf.data to a new, valid one. */
#pragma once

#include "perfdata/read/reader.h"
#include "perfdata/write/writer.h"

struct salvage {
	uint64_t nr_records, nr_samples; /* that were kept */
	uint64_t nr_dropped;		 /* whole records whose fields made no sense */
	struct error first_dropped;
	uint64_t nr_private;  /* records of another tool, left out because perf stops at them */
	struct error stopped; /* the damage that hides the rest of the input; code 0 if none */
	bool tracing_made_up;
};

/* The reader is newly opened, with READER_SPOOL. */
int salvage__copy(struct reader *reader, int fd, struct writer_options options,
		  struct salvage *result, struct error *err);
