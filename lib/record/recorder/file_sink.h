/* SPDX-License-Identifier: GPL-2.0-only */
/* The file that a session is writing. A step that fails leaves it fit for that step to be retried.
 */
#pragma once

#include "perfdata/checksum.h"
#include "perfdata/header.h"
#include "store/store.h"

struct file_sink {
	struct store *store; /* NULL for a pipe on stdout */
	const char *directory;
	int fd;
	char name[STORE_NAME_MAX];
	uint64_t data_offset;
	uint64_t reserved;
	bool sealed;
	bool listed; /* its name is on the disk */

	/* The file as it was written, as far as it is synced, and as far as that or held goes. */
	struct checksum written, synced, safe;
	struct buf held;	  /* the first of the bytes that are not synced */
	struct file_header start; /* the bytes that sealing writes over */
	bool needs_rewrite; /* a sync or a seal has failed, and nothing has been written again */
	bool cut;	    /* what followed the safe part is lost, and the file must end there */
};

void file_sink__release(struct file_sink *sink);

int file_sink__begin(struct file_sink *sink, uint64_t wall_ns, const struct buf *preamble,
		     struct error *err);
int file_sink__append(struct file_sink *sink, const struct buf *records, struct error *err);
int file_sink__sync(struct file_sink *sink, struct error *err);
/* Due before each step: writes again what a failed one may have lost. -ENODATA if it is gone. */
int file_sink__mend(struct file_sink *sink, struct error *err);
int file_sink__seal(struct file_sink *sink, const struct header *header, struct error *err);
void file_sink__discard(struct file_sink *sink);
/* Seals what has been written, with a few more records, when no header is at hand. */
int file_sink__salvage(struct file_sink *sink, const struct buf *records, struct error *err);
