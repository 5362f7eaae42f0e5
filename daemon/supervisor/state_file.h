/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps sessions across restarts, in STATE/.sessions. NAME.json says what a session is to do, and
 * changes only when someone changes that. NAME.counts changes all the time. The supervisor waits
 * for no sync, so a new version of either ends in .next until a job has synced it. That one counts
 * if it is whole.
 */
#pragma once

#include "supervisor/session.h"

/* Adds the stored sessions. A file that cannot be read is logged and left as it is. */
void state_file__load_all(struct supervisor *sup);

/* It survives a crash of the daemon at once, and one of the host a moment later. */
void state_file__save(struct session *session);
void state_file__save_counts_soon(struct session *session);
/* For a directory that has lost some or all of them. */
void state_file__save_all(struct supervisor *sup, bool only_missing);
void state_file__remove(struct session *session);
/* Writes and syncs all that is pending, and waits for it. */
void state_file__flush(struct supervisor *sup);

/*
 * For a daemon that has no directory to save them in: gives a file in memory that holds all
 * sessions, or a negative errno. The next daemon unpacks it before it loads them.
 */
int state_file__pack(const struct supervisor *sup);
void state_file__unpack(struct supervisor *sup, int fd);

/* The two files' contents, into a session fresh from session__new(). counts may be NULL. */
int state_file__decode(struct session *session, json_t *state, json_t *counts, struct error *err);
