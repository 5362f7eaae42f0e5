/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What retention and the summarizer share in a folder's .history, so that the recorder needs no
 * database. A file that has to go before it is summed moves to a folder in there, and waits.
 */
#pragma once

#include "store/names.h"

#define DEFAULT_KEEP_HISTORY (1 << 30)

#define HISTORY_DIR ".history"
#define HISTORY_WAITING_DIR HISTORY_DIR "/waiting"
/* Even a small database takes about this much, for which total-size evicts no recording. */
#define HISTORY_ALLOWANCE (256 << 10)
/* However small --keep-size is, so many bytes may wait. */
#define LEAST_WAITING_ROOM (16 << 20)
#define MAX_WAITING_FILES 1024

/* It is rewritten in place, so it can be kept on a full disk. */
struct history_progress {
	int64_t start; /* with sequence, the name up to which every sealed file is summed */
	uint64_t sequence;
	uint64_t missed; /* files that were deleted before they were summed */
	/* What the summarizer left: its size, and the wall clock of its first and last moments. */
	uint64_t bytes, since, until;
	uint64_t minute_open; /* 1 if the last minute waits for the rest of its samples */
	char shortfall[200];  /* what the size limit leaves no room for, or "". Format 2 ends before
				 it */
};

/* dir and folder are as for openat(). All zeros if there is none. */
struct history_progress history_progress__read(int dir, const char *folder);
bool history_progress__has(const struct history_progress *progress, const struct file_name *name);
/* Writes all but the count of missed files, and deletes those that need wait no longer. */
int history_progress__write(int dir, const char *folder, const struct history_progress *progress);
/* Like the others, it gives 0 or a negative errno. */
int history_progress__count_missed(int dir, const char *folder);

/* As names__list(), with those that wait too. */
int history_files__list(const char *folder, struct stored_file **files, size_t *count);
/* Moves a file to wait, if that leaves no more than room bytes waiting. */
bool history_files__hold(int dir, const struct stored_file *file, uint64_t room);
/* Deletes those that wait, and counts them as missed. */
void history_files__give_up(int dir);
/* Deletes .history with all that we put there. */
void history_files__erase(int dir);
