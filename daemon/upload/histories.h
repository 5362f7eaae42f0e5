/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the sessions' summaries with inotify. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/spec/session_name.h"

struct followed_history {
	char name[SESSION_NAME_MAX + 1];
	int watch;	  /* on its .history; or -1 */
	bool changed;	  /* the caller clears it */
	uint64_t backlog; /* the caller's */
};

struct histories {
	const char *state_dir;
	int fd; /* readable when there is reason to update */
	struct followed_history *items;
	size_t count;
};

/* Lists the sessions that have summaries, and marks those that may have more. */
int histories__update(struct histories *histories, struct error *err);
