/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The thread that does a session's writing, syncing and sealing, so that draining never waits for
 * the disk. It works through a queue in order. When the disk fails it keeps the job and tries
 * again.
 */
#pragma once

#include "perfdata/header.h"
#include "store/store.h"

struct spool;

struct spool_config {
	const char *directory; /* NULL to write one endless pipe to stdout */
	struct retention retention;
	uint64_t sync_interval;
};

struct spool_state {
	size_t backlog; /* bytes in the queue */
	struct store_usage usage;
	char open_name[STORE_NAME_MAX]; /* empty if no file is open */
	bool recovering;		/* what an earlier writer left open is yet to be sealed */
	uint64_t earlier_write;		/* that writer's last, by the wall clock; 0 if none */
	bool stalled;			/* on trouble that may pass */
	bool failed;			/* on trouble that will not; nothing more is written */
	struct error trouble;
};

int spool__open(struct spool **spool, const struct spool_config *config, struct error *err);
void spool__close(struct spool *spool);
DEFINE_CLEANUP(struct spool *, spool__close)

struct spool_job {
	enum {
		JOB_BEGIN, /* a file, with its preamble */
		JOB_WRITE,
		JOB_SEAL, /* or with no header, throw the file away */
		JOB_RETAIN,
		JOB_RECOVER, /* seal what an earlier writer left open, while sampling goes on */
	} kind;
	struct buf bytes;
	struct buf receipt; /* the caller's own note of what has been written once the bytes have */
	uint64_t time;	    /* by the wall clock, for the name of the file to begin */
	uint64_t number;    /* of the file to seal; the caller numbers them in rising order */
	struct header *header;

	/* The spool's own. */
	struct spool_job *prev, *next;
	char name[STORE_NAME_MAX];
};

/* Takes over the job's buffers and header. Returns 0 or -ENOMEM. */
int spool__submit(struct spool *spool, struct spool_job job);

/* Readable when a file has been sealed, or trouble has come or gone. */
int spool__news_fd(const struct spool *spool);
/* Takes the oldest report of a sealed file, if there is one. */
bool spool__take_sealed(struct spool *spool, uint64_t *number, char name[STORE_NAME_MAX]);
struct spool_state spool__state(struct spool *spool);

/* Waits until the queue is empty, and returns true, or until there is trouble. */
bool spool__wait(struct spool *spool);

/* Gives up on the queue, and returns the last receipt that was honoured. It may be empty. */
const struct buf *spool__abandon(struct spool *spool);
/* After that, ends the open file with a few last records, in the space that was set aside. */
int spool__salvage(struct spool *spool, uint64_t number, const struct buf *records);
