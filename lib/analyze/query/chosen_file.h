/* SPDX-License-Identifier: GPL-2.0-only */
/* A file that an answer comes from, and what its header says of it. */
#pragma once

#include "analyze/query/spread.h"
#include "perfdata/read/reader.h"

/* A snapshot in which the wall clock stepped is chosen in parts, one for each setting of it. */
struct chosen_file {
	char *path;
	int fd;		  /* -1, but for a stream, which is held in a temporary file */
	const char *host; /* "" if the file does not say */
	uint64_t size;
	bool ours;	/* perfrecd wrote it */
	bool recorded;	/* a session did, and not an export */
	bool snapshot;	/* a flight recorder did */
	bool sorted;	/* its records are known to be in time order */
	bool has_clock; /* without one, its times below are the samples' own */
	/* Added, with wrap-around, to a record's time, it gives the wall clock. */
	uint64_t wall_offset;
	struct range span; /* the time that it stands for; since == until if that is unknown */
	/* Records up to this time of their own were in an earlier snapshot too; or 0. */
	uint64_t seen_until;
	uint64_t part_until; /* later records are another part's; or UINT64_MAX */
	bool later_part;     /* an earlier part of the file is chosen too */
	size_t series;	     /* shared by the files of one session on one host */
	uint64_t origin;     /* a hash of that session's and host's names, the same for a copy */
	uint64_t mark;	     /* a hash of that, its sequence and its clocks: no other's */
	bool restarted;	     /* the recorder of the file before it had ended */
	size_t number;	     /* rises through a series in the order of recording */
	bool follows_on;     /* from the file or part that is numbered one less */
	bool beside;	     /* it is outside the range, but may book a loss that was in it */
	bool lossless;	     /* it is known to book no lost samples */
	bool ended;	     /* its recorder wrote down its span */
	struct spreads spreads;
};

/* reader__open(), though the file was sealed or put to wait since. -ENOENT if it is gone. */
int chosen_file__open(const struct chosen_file *file, unsigned int flags, struct reader **reader,
		      struct error *err);
