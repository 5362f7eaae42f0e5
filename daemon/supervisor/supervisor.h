/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of the daemon's one long-lived process, which its parts share. */
#pragma once

#include <limits.h>

#include "common/program.h"
#include "config/config.h"
#include "supervisor/process/timer.h"

#define SESSIONS_DIR ".sessions"

struct server;
struct session;

struct supervisor {
	struct program_options arguments; /* with no_companions, a service manager runs them */
	struct config *config;
	unsigned int reloads_begun, reloads_applied;

	char *state_dir; /* absolute */
	char debug_dir[PATH_MAX];
	int state_fd, sessions_fd, lock_fd;
	struct error state_error; /* why the directory cannot be made anew; else its code is 0 */
	json_t *erasers; /* by session name, the pid of the job that is deleting its files */
	struct server *status_server;

	struct session *sessions;
	struct timer save_timer, sync_timer, counts_timer;
	bool syncing, sync_again;
	bool exiting;
};
