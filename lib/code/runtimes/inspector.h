/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recorder's end of the helper that reads other processes' memory: perfrecd-memory. It starts
 * when it is first needed, and has one batch at a time. It can hang on a process's page fault, so
 * no call waits for it.
 */
#pragma once

#include "base/clock.h"
#include "code/runtimes/messages.h"

/* How long samples wait for an answer, or for a process to be opened. */
#define INSPECTOR_PATIENCE (500 * MSEC)

/* It starts zeroed. A process has one at a time. */
struct inspector {
	struct batch_memory *memory; /* NULL while there is no helper */
	size_t size;		     /* of the batch so far */
	uint64_t asked_at;	     /* 0 unless it owes an answer */
	uint64_t absent_until;	     /* none could be started */
	uint64_t trimmed_at;
	uint32_t texts_size;
	uint32_t epoch; /* an answer's names are good until this changes */
	uint64_t nr_lost;
	uint64_t batches, inquiries;
};

void inspector__release(struct inspector *inspector);

/* Begins a batch. -EBUSY while an answer is owed; or why there is no helper. */
int inspector__begin(struct inspector *inspector, uint64_t now);
/* False if the batch is full. */
bool inspector__add(struct inspector *inspector, const struct inquiry *inquiry, const void *data);
/* fds is NULL unless the batch has an attach. */
void inspector__send(struct inspector *inspector, const int *fds);
/*
 * Gives the answers, which last until the next batch begins. -EAGAIN if there are none, and -ECHILD
 * if the helper has gone, with all that it knew.
 */
int inspector__receive(struct inspector *inspector, struct answer *answers);

/* Readable when an answer that is owed has come; or -1. */
int inspector__fd(const struct inspector *inspector);

static inline bool inspector__is_late(const struct inspector *inspector, uint64_t now)
{
	return now < inspector->absent_until ||
	       (inspector->asked_at && now >= inspector->asked_at + INSPECTOR_PATIENCE);
}
