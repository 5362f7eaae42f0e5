/* SPDX-License-Identifier: GPL-2.0-only */
/* The control socket: the one that systemd passes, or else our own. */
#pragma once

#include "base/error.h"

/* The name under which systemd keeps the sessions from one daemon for the next. */
#define HANDOVER_FD_NAME "sessions"

struct listener {
	int fd;
	const char *own_path; /* NULL if it is systemd's */
	/* What else systemd has passed, or -1. */
	int status_fd, handover_fd;
};

/* A path of NULL is the default. */
int listener__open(struct listener *listener, const char *path, struct error *err);
/* A new socket in place of our own, if that has been deleted. Else it is negative. */
int listener__bind_anew(const struct listener *listener);
