/* SPDX-License-Identifier: GPL-2.0-only */
/* What is still to be sent, and the ledgers of what has been. Paths are under the state directory.
 */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "base/json.h"
#include "store/session_dir.h"

struct upload_item {
	UT_hash_handle hh;
	struct upload_queue *queue;
	struct file_name name; /* of a sealed file */
	uint64_t not_before;   /* monotonic */
	unsigned int failures;
	bool refused; /* its last failure was its own, and not the whole store's */
	char path[];
};

/* The items of one session, or all the binaries, in the order in which they were found. */
struct upload_queue {
	struct upload_queue *prev, *next;
	struct upload_item *items;
	struct sent sent;
	bool unsaved;
	unsigned int deletions; /* since its ledger was pruned */
	char name[];
};

struct backlog {
	const char *state_dir;
	int state_fd;
	uint64_t destination;
	struct upload_queue *queues, *binaries;
	json_t *sent_binaries; /* a stamp of each path's size and time */
	size_t nr_refused;
};

/* Those that return an int give 0 or a negative errno. */

int backlog__init(struct backlog *backlog, const char *state_dir, int state_fd,
		  uint64_t destination);
/* Takes in all that a session's directory holds. */
int backlog__scan_session(struct backlog *backlog, const char *name);
/* Takes in one path that has come, changed or gone. Any but a sealed file or a binary is ignored.
 */
int backlog__notice(struct backlog *backlog, const char *path);
/* Forgets a session whose directory has gone. */
void backlog__drop_session(struct backlog *backlog, const char *name);

void backlog__set_refused(struct backlog *backlog, struct upload_item *item, bool refused);
/* Frees the item. sent is the file as it was sent, or NULL if it has gone. */
int backlog__finish(struct backlog *backlog, struct upload_item *item, const struct stat *sent);
/* Writes the ledgers that have changed. */
int backlog__save(struct backlog *backlog);
