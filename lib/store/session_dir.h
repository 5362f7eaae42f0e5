/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one view of a session's directory: which recordings it has, who still needs each, and how one
 * leaves. A file that has to go before it is summed moves into .history and waits there, and until
 * it is deleted it counts for questions and keeps its saved binaries.
 *
 * Throughout, at and path are as for openat(), and an int is 0 or a negative errno.
 */
#pragma once

#include <limits.h>

#include "store/sent.h"

#define DEFAULT_KEEP_HISTORY (1 << 30)

#define HISTORY_DIR ".history"
/* Even a small database takes about this much, for which total-size evicts no recording. */
#define HISTORY_ALLOWANCE (256 << 10)
/* However small --keep-size is, so many bytes may wait. */
#define LEAST_WAITING_ROOM (16 << 20)

enum file_kinds {
	FILES_SEALED = 1 << 0,
	FILES_OPEN = 1 << 1,
	FILES_WAITING = 1 << 2,
	FILES_ALL = FILES_SEALED | FILES_OPEN | FILES_WAITING,
	/* Gives no sizes or times, and so takes links and other entries with such names too. */
	FILES_BY_NAME_ALONE = 1 << 3,
};

/*
 * Lists regular files, oldest first. A folder that cannot be read to its end gives none. The caller
 * frees *files, also after a failure.
 */
int session_dir__list(int at, const char *path, enum file_kinds kinds, struct stored_file **files,
		      size_t *count);
/* For a file that has gone since it was listed: the path that it has if it has only moved on. */
char *session_dir__next_place(const char *file, char next[PATH_MAX]);

/*
 * What the summarizer tells the others, so that they need no database. It is rewritten in place, so
 * it can be kept on a full disk.
 */
struct history_progress {
	int64_t start; /* with sequence, the name up to which every sealed file is summed */
	uint64_t sequence;
	uint64_t missed; /* files that were deleted before they were summed */
	/* What the summarizer left: its size, and the wall clock of its first and last moments. */
	uint64_t bytes, since, until;
	uint64_t minute_open; /* 1 if the last minute waits for the rest of its samples */
	char shortfall[200];  /* what the size limit leaves no room for. Format 2 lacks it */
};

/* All zeros if there is none. */
struct history_progress history_progress__read(int at, const char *path);
/* Writes all but the count of missed files, and deletes those that need wait no longer. */
int history_progress__write(int at, const char *path, const struct history_progress *progress);

/* Who needs a directory's files, as of session_dir__load(). */
struct session_dir {
	int at;
	const char *path, *path_from_at, *name;
	char state_dir[PATH_MAX];
	bool summarized, uploaded;
	struct history_progress progress;
	struct sent sent;
};

#define autosessiondir __attribute__((cleanup(session_dir__release)))

/* held is a descriptor of the directory, which follows it if it is moved; or else AT_FDCWD. */
void session_dir__load(struct session_dir *dir, int held, const char *path, bool summarized);
/* Until this, no file is unsent. destination is as in struct upload_state. */
void session_dir__load_sent(struct session_dir *dir, uint64_t destination);
void session_dir__release(struct session_dir *dir);

bool session_dir__is_unsent(const struct session_dir *dir, const struct stored_file *file);

/*
 * Takes a sealed file away, and counts it for whoever still needed it. One that is not summed waits
 * if that leaves no more than room bytes waiting. True if it has gone. Any failure sets err.
 */
bool session_dir__retire(const struct session_dir *dir, const struct stored_file *file, bool unsent,
			 uint64_t room, struct error *err);
/* Deletes the files that wait, and counts them as missed. */
void session_dir__drop_waiting(int held);
/* Deletes .history with all that we put there. */
void session_dir__erase_history(int held);

/* Of sealed files. Those that wait count only as unsummed. */
struct file_counts {
	uint64_t files, bytes;
	uint64_t last_sealed; /* wall clock; 0 if there is none */
	uint64_t unsummed, unsent, unsent_bytes;
	uint64_t stamp; /* of all that they depend on */
};

/* counts is zero, or the last result for this path, which spares a listing if it still holds. */
void session_dir__count(const char *path, uint64_t destination, struct file_counts *counts);
