/* SPDX-License-Identifier: GPL-2.0-only */
/* Who may use the daemon, and the capabilities that each of its processes keeps. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

enum role {
	ROLE_SUPERVISOR,
	ROLE_WORKER,
	ROLE_RUNTIME_WORKER, /* one that may read an interpreter's frames */
	ROLE_HOUSEKEEPER,
	ROLE_COMPANION,
};

/* Takes on the group perfrecd where it can, so that the socket and the files belong to it. */
void rights__join_group(void);
/* Gives up, for good, all that no role needs, and becomes the supervisor. */
int rights__limit(const char *state_dir, struct error *err);
/* For a child of the supervisor. Returns 0 or a negative errno. */
int rights__become(enum role role);

/* Lets in root, the daemon's own user and the group, and says who the peer is. */
int rights__check_peer(int fd, struct ucred *peer, struct error *err);
