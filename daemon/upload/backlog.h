/* SPDX-License-Identifier: GPL-2.0-only */
/* What a destination is still to get, and lists of what it has. Paths are under state_dir. */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "base/json.h"
#include "store/session_dir.h"

/* A sealed file or a binary; or a history, whose path is its session's. */
struct upload_item {
	UT_hash_handle hh;
	struct upload_queue *queue;
	struct file_name name; /* of a sealed file */
	uint64_t not_before;   /* monotonic */
	unsigned int failures;
	bool refused; /* its last failure was its own, and not the whole store's */
	bool changed; /* a history, since its minutes were counted */
	uint64_t minutes;
	char path[];
};

/* A part of a history whose sending failed after so many of its pieces had arrived. */
struct unfinished_part {
	int64_t identity, first, last;
	size_t pieces;
};

/* The items of one session, or all the binaries, in the order in which they were found. */
struct upload_queue {
	struct upload_queue *prev, *next;
	struct upload_item *items;
	struct sent sent;
	bool unsaved;
	unsigned int deletions; /* since its sent list was pruned */
	struct unfinished_part unfinished;
	char name[];
};

struct backlog {
	const char *state_dir;
	int state_fd;
	bool of_histories; /* it then has no binaries and no sent lists */
	uint64_t destination;
	struct upload_queue *queues, *binaries;
	json_t *sent_binaries; /* a stamp of each path's size and time */
	size_t nr_refused;
};

/* Those that return an int give 0 or a negative errno. */

/* Begins a backlog of files and binaries, with the sent lists for that destination. */
int backlog__load(struct backlog *backlog, uint64_t destination);
/* Takes in all that a session's directory holds. */
int backlog__scan_session(struct backlog *backlog, const char *name);
/* Takes in one path that has come, changed or gone, and ignores it if it is of no item. */
int backlog__notice(struct backlog *backlog, const char *path);
/* Whether a folder that is not a session's can hold items. */
bool backlog__may_hold(const struct backlog *backlog, const char *path);
/* Forgets a session whose directory has gone. */
void backlog__drop_session(struct backlog *backlog, const char *name);

void backlog__set_refused(struct backlog *backlog, struct upload_item *item, bool refused);
/* Frees the item. sent is the file as it was sent, or NULL if there is none to note. */
void backlog__finish(struct backlog *backlog, struct upload_item *item, const struct stat *sent);
/* Writes the sent lists that have changed. */
int backlog__save(struct backlog *backlog);
