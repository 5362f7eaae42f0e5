/* SPDX-License-Identifier: GPL-2.0-only */
/* The file that a spool is writing. A step that fails leaves it fit for that step to be retried. */
#pragma once

#include "perfdata/checksum.h"
#include "perfdata/header.h"
#include "store/store.h"

struct spool_file {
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

void spool_file__release(struct spool_file *file);

int spool_file__begin(struct spool_file *file, uint64_t wall_ns, const struct buf *preamble,
		      struct error *err);
int spool_file__append(struct spool_file *file, const struct buf *records, struct error *err);
int spool_file__sync(struct spool_file *file, struct error *err);
/* Due before each step: writes again what a failed one may have lost. -ENODATA if it is gone. */
int spool_file__repair(struct spool_file *file, struct error *err);
int spool_file__seal(struct spool_file *file, const struct header *header, struct error *err);
void spool_file__discard(struct spool_file *file);
/* Seals what has been written, with a few more records, when no header is at hand. */
int spool_file__salvage(struct spool_file *file, const struct buf *records, struct error *err);
