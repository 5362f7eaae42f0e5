/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which of a session's sealed files have been uploaded. The uploader alone writes this sent list,
 * and the others learn of it through session_dir.h. Files mostly go in order, so it holds runs of
 * them.
 */
#pragma once

#include "base/io.h"
#include "store/names.h"

/* Under the state directory: all that the uploader writes. */
#define UPLOAD_DIR ".upload"
#define SENT_DIR UPLOAD_DIR "/sent"
#define SENT_LIST_PATH(state_dir, session) PATH_IN(PATH_IN(state_dir, SENT_DIR), session)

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

/* A list that is missing, damaged or for another destination is empty: a repeat is harmless. */
void sent__load(struct sent *sent, const char *state_dir, const char *session,
		uint64_t destination);
void sent__decode(struct sent *sent, const void *data, size_t size, uint64_t destination);
/* Returns 0 or a negative errno. An empty list leaves no file. */
int sent__save(const struct sent *sent, const char *state_dir, const char *session,
	       uint64_t destination);

/* Once the last file of a run has gone, a clock that is set back can give out names inside it. */
bool sent__ends_a_run(const struct sent *sent, const struct file_name *name);
bool sent__has(const struct sent *sent, const struct stored_file *file);
/* No run grows across before and after: the nearest files that are still to go, or NULL. */
int sent__add(struct sent *sent, const struct stored_file *file, const struct file_name *before,
	      const struct file_name *after);
/* Keeps only the runs that hold one of these files, which are in order. True if any went. */
bool sent__prune(struct sent *sent, const struct stored_file *files, size_t count);

/*
 * The recorder's side of upload, which all its processes share through one small file in the state
 * directory. It is rewritten in place, so it can be kept on a full disk.
 */
struct upload_state {
	uint64_t destination;	 /* stands for endpoint, bucket and prefix; 0 if upload is off */
	uint64_t deleted_unsent; /* files that retention took before they were uploaded */
};

/* All zeros if upload has never been on. */
struct upload_state upload_state__read(const char *state_dir);
/* Returns 0 or a negative errno. */
int upload_state__set_destination(const char *state_dir, uint64_t destination);
/* Counts one more. A failure sets err. */
void upload_state__count_unsent(const char *state_dir, struct error *err);
