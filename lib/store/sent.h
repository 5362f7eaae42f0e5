/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which of a session's sealed files have been uploaded. The uploader alone writes this ledger;
 * retention and status read it. Files mostly go in order, so it holds runs of them.
 */
#pragma once

#include "store/names.h"

/* Under the state directory: all that the uploader writes. */
#define UPLOAD_DIR ".upload"
#define SENT_DIR UPLOAD_DIR "/sent"

/* Files whose sequence numbers follow one another. */
struct sent_run {
	int64_t first_start, last_start;
	uint32_t first_sequence, last_sequence;
	uint64_t modified; /* the latest of them; a later file of the same name is another file */
};

struct sent {
	struct sent_run *runs; /* in the order of their names */
	size_t nr_runs;
};

#define autosent __attribute__((cleanup(sent__release)))

void sent__release(struct sent *sent);

/* A ledger that is missing, damaged or for another destination is empty: a repeat is harmless. */
void sent__load(struct sent *sent, const char *state_dir, const char *session,
		uint64_t destination);
void sent__decode(struct sent *sent, const void *data, size_t size, uint64_t destination);
/* Returns 0 or a negative errno. An empty ledger leaves no file. */
int sent__save(const struct sent *sent, const char *state_dir, const char *session,
	       uint64_t destination);

/* Once the last file of a run has gone, a clock that is set back can give out names inside it. */
bool sent__ends_a_run(const struct sent *sent, const struct file_name *name);
bool sent__has(const struct sent *sent, const struct stored_file *file);
/* before and after are the nearest files that are still to go, or NULL. No run grows across them.
 */
int sent__add(struct sent *sent, const struct stored_file *file, const struct file_name *before,
	      const struct file_name *after);
/* Keeps only the runs that hold one of these files, which are in order. True if any went. */
bool sent__prune(struct sent *sent, const struct stored_file *files, size_t count);
