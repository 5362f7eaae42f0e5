/* SPDX-License-Identifier: GPL-2.0-only */
/* The two layouts of a file: it is written as a pipe, then sealed in place. */
#pragma once

#include "perfdata/checksum.h"
#include "perfdata/header.h"

/* Appends what precedes the records of a pipe: its header, attrs, features and tracing data. */
int layout__preamble(const struct header *header, struct buf *out, struct error *err);

/*
 * Turns a file whose records begin at data_offset, and end where its checksum does, into file
 * layout, cuts off whatever else followed them, and syncs it. After a failure it may be called
 * again.
 */
int layout__seal(int fd, const struct header *header, uint64_t data_offset,
		 const struct checksum *body, struct error *err);

/*
 * The last step of sealing, for a file that has its header already: shrinks the record at
 * data_end, which hid the feature table from readers of the pipe, and syncs.
 */
int layout__finish_seal(int fd, uint64_t data_end, struct error *err);
